// SPDX-License-Identifier: MIT OR Apache-2.0
//! Names modules, BPF programs and trampolines from the symbols that a snapshot brings.

use super::table::{Binding, Entry, Table};
use crate::abi::{KPROF_SECTION_SYMBOLS, kprof_symbol};
use crate::device::{Error, ImageIds, Snapshot};
use crate::model::{Capture, Image, ImageId, ImageKind};

/// Fills in the symbols of every image but the kernel, in a capture made from `snapshot`.
pub fn name_modules(capture: &mut Capture, snapshot: &Snapshot) -> Result<(), Error> {
    let ids = ImageIds::new(snapshot)?;
    let mut entries = vec![Vec::new(); capture.images.len()];
    for symbol in snapshot.entries::<kprof_symbol>(KPROF_SECTION_SYMBOLS)? {
        let location = ids.location(symbol.location);
        if let Some(binding) = Binding::of_code(symbol.elf_info) {
            entries[location.image().0 as usize].push(Entry {
                address: location.offset().into(),
                name: symbol.name as usize,
                name_len: symbol.name_len,
                size: symbol.size,
                binding,
            });
        }
    }
    let locations = capture.distinct_locations();
    for locations in locations.chunk_by(|a, b| a.image() == b.image()) {
        let id @ ImageId(index) = locations[0].image();
        let image = capture.image_mut(id);
        let (text_size, init_size) = match image.kind {
            ImageKind::Module => (image.text_size, image.init_size),
            ImageKind::Bpf | ImageKind::Ftrace => (u32::MAX, 0),
            _ => continue,
        };
        let init = Image::INIT_OFFSET..Image::INIT_OFFSET.saturating_add(init_size);
        let entries = std::mem::take(&mut entries[index as usize]);
        let table = Table::new(snapshot.strings()?, entries, 0, [0..text_size, init]);
        image.symbols = table.select(locations.iter().map(|location| location.offset()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::abi::*;
    use crate::query::Profile;
    use crate::util::input::Bytes;
    use goblin::elf::sym::{STB_GLOBAL, STT_FUNC};
    use zerocopy::{FromZeros, Immutable, IntoBytes};

    /// A section's kind, stride and bytes, with entries longer than this release knows.
    fn section<T: IntoBytes + Immutable>(kind: u32, entries: &[T]) -> (u32, usize, Vec<u8>) {
        let lengthened = |entry: &T| [entry.as_bytes(), &[0xff; 8]].concat();
        (
            kind,
            size_of::<T>() + 8,
            entries.iter().flat_map(lengthened).collect(),
        )
    }

    /// A snapshot of one module, with a sample at each of `offsets`.
    fn snapshot(symbols: &[(u32, u32, &str)], offsets: &[u32]) -> Vec<u8> {
        const ID: u32 = 9;
        let location = |offset| u64::from(ID) << 32 | u64::from(offset);
        let mut strings = Vec::new();
        let symbols = Vec::from_iter(symbols.iter().map(|&(offset, size, name)| {
            strings.extend(name.bytes());
            let binding = if name == "init_module" { STB_GLOBAL } else { 0 };
            kprof_symbol {
                location: location(offset),
                size,
                name: (strings.len() - name.len()) as u32,
                name_len: name.len() as u16,
                elf_info: binding << 4 | STT_FUNC,
                reserved: [0; 5],
            }
        }));
        let rows = Vec::from_iter(offsets.iter().map(|&offset| kprof_row {
            location: location(offset),
            weight: 1,
            ..FromZeros::new_zeroed()
        }));
        let status = kprof_status {
            state: KPROF_STATE_STOPPED,
            ..FromZeros::new_zeroed()
        };
        let image = kprof_image {
            id: ID,
            text_size: 0x100,
            init_size: 0x100,
            ..FromZeros::new_zeroed()
        };
        let sections = [
            section(99, &[0u64]),
            section(KPROF_SECTION_STATUS, &[status]),
            section(KPROF_SECTION_IMAGES, &[image]),
            section(KPROF_SECTION_SYMBOLS, &symbols),
            section(KPROF_SECTION_ROWS, &rows),
            (KPROF_SECTION_STRINGS, 1, strings),
        ];
        let header = kprof_snapshot {
            magic: KPROF_SNAPSHOT_MAGIC,
            sections: sections.len() as u32,
            ..FromZeros::new_zeroed()
        };
        let (mut bytes, mut body) = (header.as_bytes().to_vec(), Vec::new());
        let start = bytes.len() + sections.len() * size_of::<kprof_section>();
        for (kind, stride, contents) in sections {
            let entry = kprof_section {
                kind,
                entry_size: stride as u32,
                offset: (start + body.len()) as u64,
                count: (contents.len() / stride) as u64,
            };
            bytes.extend(entry.as_bytes());
            body.extend(contents);
        }
        [bytes, body].concat()
    }

    fn names(bytes: Vec<u8>) -> Result<Vec<String>, Error> {
        let snapshot = Snapshot::new(Bytes::Read(bytes))?;
        let mut capture = Capture::from_snapshot(&snapshot)?;
        name_modules(&mut capture, &snapshot)?;
        assert_eq!(capture.check(), Ok(()));
        let profile = Profile::new(&capture);
        let name = |row| profile.function(profile.leaf(&row)).name.clone();
        Ok(capture.tables[0].rows().map(name).collect())
    }

    const INIT: u32 = Image::INIT_OFFSET;
    const SYMBOLS: &[(u32, u32, &str)] = &[
        (INIT, 0x10, "init_module"),
        (INIT, 0x10, "nic_init"),
        (0x80, 0, "unsized"),
        (0x10, 0x20, "poll"),
        (0x00, 0x10, "__pfx_poll"),
    ];

    #[test]
    fn a_function_ends_at_its_size_or_at_its_regions_end() {
        let offsets = [0x0f, 0x2f, 0x30, 0xff, 0x100, INIT, INIT + 0x10];
        assert_eq!(
            names(snapshot(SYMBOLS, &offsets)).unwrap().join(" "),
            "poll poll [unknown] unsized [unknown] nic_init [unknown]"
        );
    }

    #[test]
    fn a_damaged_snapshot_never_panics() {
        let whole = snapshot(SYMBOLS, &[0, 0x20, 0x90, INIT]);
        for at in 0..whole.len() {
            assert!(names(whole[..at].to_vec()).is_err());
            for byte in [0, 0x80, 0xff] {
                let mut damaged = whole.clone();
                damaged[at] = byte;
                let _ = names(damaged);
            }
        }
    }
}
