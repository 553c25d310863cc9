// SPDX-License-Identifier: MIT OR Apache-2.0
//! Talks to the kernel module through /dev/kprof.

pub(crate) mod abi;
mod settings;
mod status;

pub use settings::{Event, EventKind, Mode, Settings, Source};
pub use status::{Books, Run};
