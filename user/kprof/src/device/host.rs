// SPDX-License-Identifier: MIT OR Apache-2.0
//! Facts about the running kernel that do not come from the module.

use crate::text;

pub fn hostname() -> String {
    text::from_bytes(rustix::system::uname().nodename().to_bytes())
}

pub fn kernel_release() -> String {
    text::from_bytes(rustix::system::uname().release().to_bytes())
}

pub fn kernel_build_id() -> Option<String> {
    build_id(&std::fs::read("/sys/kernel/notes").ok()?)
}

/// The GNU build ID in a series of little-endian ELF notes.
pub fn build_id(mut notes: &[u8]) -> Option<String> {
    use goblin::elf::note::NT_GNU_BUILD_ID;
    use zerocopy::{FromBytes, little_endian::U32};
    loop {
        let ([name_len, len, kind], rest) = <[U32; 3]>::read_from_prefix(notes).ok()?;
        let padded = |len: U32| (len.get() as usize).next_multiple_of(4);
        let (name, rest) = rest.split_at_checked(padded(name_len))?;
        if name == b"GNU\0" && kind == NT_GNU_BUILD_ID {
            return Some(text::hex(rest.get(..len.get() as usize)?));
        }
        notes = rest.get(padded(len)..)?;
    }
}
