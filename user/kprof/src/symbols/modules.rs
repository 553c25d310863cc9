// SPDX-License-Identifier: MIT OR Apache-2.0
//! Names modules, BPF programs and trampolines from the symbols that a snapshot brings.

use super::table::{Binding, Entry, Table};
use crate::capture::{Capture, Image, ImageId, ImageIds, ImageKind};
use crate::device::abi::{KPROF_SECTION_SYMBOLS, kprof_symbol};
use crate::device::{Error, Snapshot};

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
