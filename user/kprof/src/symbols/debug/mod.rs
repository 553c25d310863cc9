// SPDX-License-Identifier: MIT OR Apache-2.0
//! Finds the files that an image was built into, and reads its source lines from them.

mod debuginfod;
mod dwarf;
mod find;
mod lines;
mod places;
mod source;

pub use dwarf::SourceFrame;
pub(crate) use dwarf::frames;
pub use find::{Error, Files, Finder};
pub use lines::{INLINED, Lines};
pub(crate) use source::Sources;
