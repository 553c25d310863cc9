// SPDX-License-Identifier: MIT OR Apache-2.0
//! What can be wrong with a file of kernel symbols.

use crate::util::input;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
#[error("{path}: {problem}")]
pub struct Error {
    pub path: PathBuf,
    pub problem: Problem,
}

/// What is wrong with a file of kernel symbols.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    Input(#[from] input::Error),
    #[error(
        "has no symbols; give a System.map, a copy of /proc/kallsyms, or vmlinux (not vmlinuz)"
    )]
    Foreign,
    #[error("is Debian's stub, with no symbols. {0}, under /usr/lib/debug")]
    Stub(String),
    #[error(
        "every address is zero: the kernel hides them; read it as root, and with \
         `sysctl kernel.kptr_restrict=1` if that is 2, or give the kernel's System.map with -m"
    )]
    Hidden,
    #[error("has no {0}, so it is cut short or not the symbols of a whole kernel")]
    Incomplete(&'static str),
    #[error("its _stext and _etext are not those of a kernel")]
    Bounds,
    #[error("the ELF file is cut short or damaged; copy it again")]
    DamagedElf,
    #[error(
        "the ELF file is stripped; give the vmlinux of the kernel's debug package, or System.map"
    )]
    Stripped,
    #[error(
        "is from another build: it has {file}, but the profiled kernel has {kernel}; give that kernel's own symbols with -m"
    )]
    OtherBuild { file: String, kernel: String },
    #[error(
        "has {text_size} bytes of text, but the histogram covers {span}: the symbols are from \
         another build{}; give the profiled kernel's own with -m",
        if *span < u64::from(*text_size) { ", or the histogram is cut short" } else { "" }
    )]
    OtherHistogram { text_size: u32, span: u64 },
}
