// SPDX-License-Identifier: MIT OR Apache-2.0
//! Finds the running kernel's symbols.

use super::{Error, KernelSymbols, MAX_MAP_SIZE};
use crate::device::host;
use crate::input::{self, Bytes};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

pub const KALLSYMS: &str = "/proc/kallsyms";

/// Reads kallsyms or, if the kernel hides its addresses, a file from where packages put them.
///
/// A file is found by the kernel's release, which proves nothing: it still has to fit the profile.
pub fn find_running() -> Result<KernelSymbols, Error> {
    KernelSymbols::read(Path::new(KALLSYMS)).or_else(|hidden| {
        let release = host::kernel_release();
        let places = [
            format!("/usr/lib/debug/boot/vmlinux-{release}"),
            format!("/usr/lib/debug/lib/modules/{release}/vmlinux"),
            format!("/boot/System.map-{release}"),
            format!("/usr/lib/debug/boot/System.map-{release}"),
            format!("/lib/modules/{release}/System.map"),
            format!("/lib/modules/{release}/build/System.map"),
        ];
        let read = |place: &String| KernelSymbols::read(Path::new(place)).ok();
        places.iter().find_map(read).ok_or(hidden)
    })
}

/// Reads kallsyms only up to `_etext`, or until it proves hidden: each line is dear to make.
pub(super) fn read_core_text(kallsyms: impl Read) -> Result<Bytes, input::Error> {
    let mut lines = BufReader::new(kallsyms.take(MAX_MAP_SIZE));
    let mut text = Vec::new();
    let hidden = b"0000000000000000 T _stext\n";
    let is_last = |text: &[u8]| text.ends_with(b" _etext\n") || text.ends_with(hidden);
    while lines.read_until(b'\n', &mut text)? > 0 && !is_last(&text) {}
    Ok(Bytes::Read(text))
}
