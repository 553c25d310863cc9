// SPDX-License-Identifier: MIT OR Apache-2.0
//! Talks to the kernel module through /dev/kprof.

mod capture;
mod config;
mod error;
mod handle;
pub mod host;
mod image_ids;
mod intervals;
mod module;
mod snapshot;
mod status;
pub mod watchdog;

pub use config::Lifetime;
pub use error::Error;
pub use handle::{Device, PATH, is_device};
pub(crate) use image_ids::ImageIds;
pub use snapshot::Snapshot;
pub use status::{Info, Status};
