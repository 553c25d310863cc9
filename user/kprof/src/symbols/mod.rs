// SPDX-License-Identifier: MIT OR Apache-2.0
//! Gives a capture the symbols that its locations need.

mod binary;
mod elf;
mod find;
mod map;
mod modules;
mod table;

pub use binary::{Binary, BinaryError};
pub(crate) use binary::{Named, open_regular};
pub use find::{KALLSYMS, find_running};
pub use modules::name_modules;

use crate::capture::histogram::Histogram;
use crate::capture::{Capture, Image, ImageId, Symbol};
use crate::input::{self, Bytes};
use std::path::{Path, PathBuf};
use table::{Entry, Table};

pub const MAX_MAP_SIZE: u64 = 256 << 20;
pub const MAX_ELF_SIZE: u64 = 8 << 30;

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

/// What a parser found in a file.
#[derive(Default)]
struct Parsed {
    entries: Vec<Entry>,
    text: Option<u64>,
    stext: Option<u64>,
    etext: Option<u64>,
    build_id: Option<String>,
    odd_lines: usize,
}

impl Parsed {
    #[inline]
    fn note_bound(&mut self, name: &[u8], address: u64) {
        match name {
            b"_text" => self.text = Some(address),
            b"_stext" => self.stext = Some(address),
            b"_etext" => self.etext = Some(address),
            _ => {}
        }
    }
}

/// The functions of a core kernel, by their offsets from `_stext`, which KASLR does not change.
#[derive(Debug)]
pub struct KernelSymbols {
    pub path: PathBuf,
    /// How many lines were skipped because they are no symbols.
    pub odd_lines: usize,
    table: Table<Bytes>,
    stext: u64,
    text_size: u32,
    build_id: Option<String>,
}

impl KernelSymbols {
    /// Reads a System.map, kallsyms, nm's output or vmlinux, compressed or not.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let limit = |start: &[u8]| {
            if elf::is_elf(start) {
                MAX_ELF_SIZE
            } else {
                MAX_MAP_SIZE
            }
        };
        let bytes =
            (input::open(path).map_err(input::Error::from)).and_then(
                |file| match input::is_procfs(&file) {
                    true => find::read_core_text(file),
                    false => input::read(&file, limit),
                },
            );
        match bytes.map_err(Problem::from).and_then(Self::parse) {
            Ok(symbols) => Ok(Self {
                path: path.into(),
                ..symbols
            }),
            Err(problem) => Err(Error {
                path: path.into(),
                problem,
            }),
        }
    }

    /// Parses a file's unpacked contents.
    pub fn parse(bytes: Bytes) -> Result<Self, Problem> {
        let bytes = map::from_utf16(&bytes).map_or(bytes, Bytes::Read);
        let parsed = if elf::is_elf(&bytes) {
            elf::parse(&bytes)?
        } else {
            map::parse(&bytes)?
        };
        let stext = (parsed.stext.or(parsed.text)).ok_or(Problem::Incomplete("_stext"))?;
        let etext = parsed.etext.ok_or(Problem::Incomplete("_etext"))?;
        let Some(Ok(text_size @ 1..)) = etext.checked_sub(stext).map(u32::try_from) else {
            return Err(Problem::Bounds);
        };
        Ok(Self {
            path: PathBuf::new(),
            odd_lines: parsed.odd_lines,
            table: Table::new(bytes, parsed.entries, stext, Some(0..text_size)),
            stext,
            text_size,
            build_id: parsed.build_id,
        })
    }

    fn error(&self, problem: Problem) -> Error {
        Error {
            path: self.path.clone(),
            problem,
        }
    }

    /// Makes a capture, not yet named, from a histogram of this kernel: a row for each bin, or
    /// else for each function. A bin belongs to the first function that has a byte in it.
    pub fn place(&self, histogram: Histogram, keep_bins: bool) -> Result<Capture, Error> {
        let text_size = self.text_size;
        let span = histogram.span();
        let histogram = (histogram.fitted(text_size))
            .ok_or_else(|| self.error(Problem::OtherHistogram { text_size, span }))?;
        Ok(histogram.to_capture(text_size, |bin| {
            let (start, end) = match self.table.function_at(bin.start) {
                Ok(symbol) => (bin.start, symbol.extent().end as u32),
                Err(next) if next < bin.end && self.table.function_at(next).is_ok() => {
                    (next, bin.end)
                }
                Err(_) => (bin.start, bin.end),
            };
            start..if keep_bins { bin.end } else { end }
        }))
    }

    /// Names the capture's kernel locations, unless these symbols are of another build.
    pub fn name(&self, capture: &mut Capture) -> Result<(), Error> {
        let locations = capture.distinct_locations();
        let kernel = capture.image_mut(ImageId::VMLINUX);
        self.check_build(kernel)?;
        let in_kernel = locations.iter().filter(|l| l.image() == ImageId::VMLINUX);
        kernel.symbols = self.table.select(in_kernel.map(|l| l.offset()));
        kernel.symbol_error = None;
        if kernel.build_id.is_none() {
            kernel.build_id.clone_from(&self.build_id);
        }
        // kallsyms has the addresses that KASLR chose, not the linker's.
        if self.stext != kernel.runtime_base && self.path != Path::new(KALLSYMS) {
            kernel.link_base = self.stext;
        }
        Ok(())
    }

    /// Every function, for views that list those without samples too.
    pub fn all(&self) -> Vec<Symbol> {
        self.table.all()
    }

    fn check_build(&self, kernel: &Image) -> Result<(), Error> {
        let describe = |build_id: &Option<String>, text_size: u32| match build_id {
            Some(id) => format!("build ID {id} and {text_size} bytes of text"),
            None => format!("{text_size} bytes of text"),
        };
        let ids = self.build_id.as_ref().zip(kernel.build_id.as_ref());
        if self.text_size != kernel.text_size || ids.is_some_and(|(ours, theirs)| ours != theirs) {
            return Err(self.error(Problem::OtherBuild {
                file: describe(&self.build_id, self.text_size),
                kernel: describe(&kernel.build_id, kernel.text_size),
            }));
        }
        Ok(())
    }

    /// Whether a build ID has proved that these symbols are the kernel's. A text size is only a
    /// hint: sections are aligned, so two builds often have the same.
    pub fn is_proved_for(&self, kernel: &Image) -> bool {
        self.build_id.is_some() && self.build_id == kernel.build_id
    }

    /// Checks that the functions named in `kernel` are where the running kernel has them.
    pub fn check_against_running(&self, kernel: &Image, running: &Self) -> Result<(), Error> {
        running.check_build(kernel).map_err(|_| {
            self.error(Problem::OtherBuild {
                file: format!("{} bytes of text", self.text_size),
                kernel: format!("{} bytes of text", running.text_size),
            })
        })?;
        match kernel.symbols.iter().find(|s| !running.table.has(s)) {
            Some(symbol) => Err(self.moved(symbol.offset, Some(symbol), running.at(symbol))),
            None => Ok(()),
        }
    }

    /// Checks that this file has the functions that a capture has named already.
    pub fn check_against_named(&self, kernel: &Image) -> Result<(), Error> {
        self.check_build(kernel)?;
        match kernel.symbols.iter().find(|s| !self.table.has(s)) {
            Some(symbol) => Err(self.moved(
                symbol.offset,
                self.at(symbol).as_ref(),
                Some(symbol.clone()),
            )),
            None => Ok(()),
        }
    }

    fn at(&self, other: &Symbol) -> Option<Symbol> {
        self.table.function_at(other.offset).ok()
    }

    fn moved(&self, offset: u32, file: Option<&Symbol>, kernel: Option<Symbol>) -> Error {
        let describe = |symbol: Option<&Symbol>| match symbol {
            Some(symbol) => format!("{} at _stext+{:#x}", symbol.name, symbol.offset),
            None => format!("no function at _stext+{offset:#x}"),
        };
        self.error(Problem::OtherBuild {
            file: describe(file),
            kernel: describe(kernel.as_ref()),
        })
    }
}
