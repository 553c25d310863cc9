// SPDX-License-Identifier: GPL-2.0

//! Copying loaded modules into a run's images.

use crate::image::span::Span;
use crate::sys::mem::NoMemory;
use crate::sys::module::{self, ModuleRef};
use crate::sys::prelude::*;
use crate::totals::images::Images;
use crate::totals::module::{BuildId, Module, Symbols};
use crate::util::text::padded;

/// Takes note of every formed module.
///
/// # Safety
///
/// Each module that is live now will be taken out of `images`, and out of every map in use that was
/// made from them, before it is freed.
pub(super) unsafe fn note_all(images: &mut Images) -> Result<(), NoMemory> {
    for &key in module::keys()?.iter() {
        let Some((count, bytes)) = module::with(key, room_needed) else {
            continue;
        };
        let room = Symbols::with_capacity(count, bytes)?;
        let watched = |loaded: ModuleRef<'_>| loaded.is_live() || loaded.is_ours();
        // One that has outgrown its room is a newcomer at the same address, yet to be announced.
        // SAFETY: By the caller's promise; and kprof itself outlasts every run.
        let copied = module::with(key, |loaded| unsafe { copy(loaded, room, watched(loaded)) });
        if let Some(Some(copy)) = copied {
            arrive(images, copy)?;
        }
    }
    Ok(())
}

/// Takes note of a module that is being announced. Without the memory, its samples are unknown.
///
/// # Safety
///
/// As for [`note_all`], for this module.
pub(super) unsafe fn watch(images: &mut Images, loaded: ModuleRef<'_>) {
    let (count, bytes) = room_needed(loaded);
    let room = Symbols::with_capacity(count, bytes).ok();
    // SAFETY: By the caller's promise.
    let copy = room.and_then(|room| unsafe { copy(loaded, room, true) });
    if copy.is_none_or(|copy| arrive(images, copy).is_err()) {
        loaded.code().iter().for_each(|span| images.vacate(span));
        pr_warn!("no memory for a module's symbols; its samples will be unknown\n");
    }
}

fn arrive(images: &mut Images, mut module: Module) -> Result<(), NoMemory> {
    module.symbols.sort();
    images.arrive(module)
}

/// The number of symbols that [`copy`] needs room for, and of bytes in their names.
fn room_needed(loaded: ModuleRef<'_>) -> (usize, usize) {
    loaded.symbols().fold((0, 0), |(count, bytes), (.., name)| {
        (count + 1, bytes + name.len())
    })
}

/// Copies what kprof keeps, without sleeping. Gives `None` if `room` is too small.
///
/// # Safety
///
/// If `watched`, the copy's rules are not used once the module has been freed.
unsafe fn copy(loaded: ModuleRef<'_>, room: Symbols, watched: bool) -> Option<Module> {
    let [text, init] = loaded.code();
    let mut module = Module {
        key: loaded.key(),
        name: padded(loaded.name()),
        build_id: loaded.search_rodata(BuildId::find),
        text,
        init: if loaded.is_starting() {
            init
        } else {
            Span::default()
        },
        watched,
        // SAFETY: By the caller's promise.
        rules: unsafe { loaded.rules() }.filter(|_| watched),
        symbols: room,
    };
    for (address, size, elf_info, name) in loaded.symbols() {
        if let Some(offset) = module.offset_of(address) {
            module
                .symbols
                .add(offset, size, elf_info, name)
                .then_some(())?;
        }
    }
    Some(module)
}
