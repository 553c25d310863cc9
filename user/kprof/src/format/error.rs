// SPDX-License-Identifier: MIT OR Apache-2.0
//! Why a capture cannot be read.

use crate::model::Limit;

/// Rises only for a change that older readers must not ignore.
pub const VERSION: u32 = 1;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("is not a kprof capture")]
    Foreign,
    #[error("the capture is cut short, at {0} bytes; copy or record it again")]
    Cut(usize),
    #[error("the capture is damaged ({0}); copy or record it again")]
    Damaged(&'static str),
    #[error("the capture has format version {0}, newer than this kprof's {VERSION}; upgrade kprof")]
    Newer(u32),
    #[error("the capture is from a newer kprof, which has the {0} {1}; upgrade kprof")]
    Unknown(&'static str, String),
    #[error("the capture is past the limit of {} {}", .0.most, .0.what)]
    PastLimit(Limit),
    #[error("not enough memory to unpack the capture; free some, or raise `ulimit -v`")]
    Memory,
}

impl From<&'static str> for Error {
    fn from(fault: &'static str) -> Self {
        Self::Damaged(fault)
    }
}
