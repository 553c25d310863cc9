// SPDX-License-Identifier: MIT OR Apache-2.0
//! The views of a profile that the commands print.

mod facts;
mod flat;
mod formats;
mod graph;
pub mod kernprof;
pub mod readprofile;
mod sheet;
mod sleeps;

pub use facts::{Facts, capture_warnings, say_notes, summary, warnings};
pub(crate) use flat::percent;
pub use flat::{Error, Key, Line, Options, Report, Sort};
pub use formats::{Format, csv_text, write_json};
pub use graph::{Graph, GraphError, View, find_frame};
pub use sleeps::{NotKept, Sleeps};
