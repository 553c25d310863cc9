// SPDX-License-Identifier: MIT OR Apache-2.0
//! Why an event cannot be sampled.

use std::path::PathBuf;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("unknown event '{name}'; {hint}")]
    Unknown { name: String, hint: String },
    #[error("cannot sample '{0}': {1}")]
    Refused(String, String),
    #[error("{0}: {1}")]
    Table(PathBuf, String),
}

pub(super) const EXTRA_REGISTER: &str =
    "it needs an extra register, which kprof does not program; use perf";
