// SPDX-License-Identifier: MIT OR Apache-2.0
//! Finds the running kernel's symbols.

use super::elf;
use super::error::Error;
use super::kallsyms::KALLSYMS;
use super::kernel::KernelSymbols;
use crate::device::host;
use std::path::Path;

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

pub fn running_build_id() -> Option<String> {
    elf::build_id(&std::fs::read("/sys/kernel/notes").ok()?)
}
