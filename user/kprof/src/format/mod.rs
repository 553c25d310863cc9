// SPDX-License-Identifier: MIT OR Apache-2.0
//! The files that hold a profile: captures, and /proc/profile's histograms.

mod columns;
mod error;
mod file;
pub mod histogram;
mod intervals;
mod output;
mod sections;

pub use error::{Error, VERSION};
pub use file::{MAX_PACKED, is_capture};
pub use output::{Output, holds_capture};
