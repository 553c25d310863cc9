// SPDX-License-Identifier: GPL-2.0

//! What kprof keeps of a module while it is loaded.

use crate::image::span::Span;
use crate::sys::mem::{List, NoMemory};
use crate::sys::orc::OrcTable;
use crate::util::abi::KPROF_INIT_OFFSET;
use crate::util::sort::sort_by_key;

#[derive(Clone, Copy)]
pub(crate) struct Symbol {
    /// Into the module's image.
    pub(crate) offset: u32,
    pub(crate) size: u32,
    name: u32,
    name_len: u16,
    pub(crate) elf_info: u8,
}

/// A copy of a module's layout and text symbols, which stays good when the module is freed.
pub(crate) struct Module {
    /// Tells it from other modules that are loaded at the same time.
    pub(crate) key: usize,
    pub(crate) name: [u8; 64],
    pub(crate) build_id: BuildId,
    pub(crate) text: Span,
    /// Empty once its init function has returned.
    pub(crate) init: Span,
    /// Whether kprof is sure to hear of its going.
    pub(crate) watched: bool,
    /// Set only if it is watched: these point into the module.
    pub(crate) rules: Option<OrcTable>,
    pub(crate) symbols: Symbols,
}

impl Module {
    /// The offset of `address` in the module's image.
    pub(crate) fn offset_of(&self, address: u64) -> Option<u32> {
        let init = || Some(KPROF_INIT_OFFSET | self.init.offset_of(address)?);
        self.text.offset_of(address).or_else(init)
    }
}

pub(crate) struct Symbols {
    symbols: List<Symbol>,
    names: List<u8>,
}

impl Symbols {
    pub(crate) fn with_capacity(symbols: usize, name_bytes: usize) -> Result<Self, NoMemory> {
        Ok(Self {
            symbols: List::with_capacity(symbols)?,
            names: List::with_capacity(name_bytes)?,
        })
    }

    /// Adds a symbol without allocating. False if there is no room.
    pub(crate) fn add(&mut self, offset: u32, size: u32, elf_info: u8, name: &[u8]) -> bool {
        let symbol = Symbol {
            offset,
            size,
            name: self.names.len() as u32,
            name_len: name.len() as u16,
            elf_info,
        };
        self.symbols.len() < self.symbols.capacity()
            && name.len() <= self.names.capacity() - self.names.len()
            && self
                .names
                .extend(name)
                .and_then(|()| self.symbols.push(symbol))
                .is_ok()
    }

    /// Must follow the last [`Self::add`].
    pub(crate) fn sort(&mut self) {
        sort_by_key(&mut self.symbols, |symbol| (symbol.offset, symbol.name));
    }

    /// The symbols that start nearest at or below `offset`, and those that start next above it.
    pub(crate) fn around(&self, offset: u32) -> [&[Symbol]; 2] {
        let (below, above) = self
            .symbols
            .split_at(self.symbols.partition_point(|s| s.offset <= offset));
        let aliases = |a: &Symbol, b: &Symbol| a.offset == b.offset;
        [
            below.chunk_by(aliases).next_back(),
            above.chunk_by(aliases).next(),
        ]
        .map(|group| group.unwrap_or(&[]))
    }

    pub(crate) fn name(&self, symbol: &Symbol) -> &[u8] {
        &self.names[symbol.name as usize..][..symbol.name_len.into()]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct BuildId {
    pub(crate) bytes: [u8; 32],
    /// 0 if the module has none.
    pub(crate) len: u32,
}

impl BuildId {
    /// Finds the GNU build-ID note in a module's read-only data.
    ///
    /// Stock kernels keep no pointer to it. Firmware built into a module may hold notes too, so
    /// the one that the kernel's own "Linux" note follows wins, and otherwise the last.
    pub(crate) fn find(rodata: &[u8]) -> Self {
        let mut found = Self::default();
        for at in (0..rodata.len()).step_by(4) {
            let [4, 0, 0, 0, len @ 1..=32, 0, 0, 0, 3, 0, 0, 0, b'G', b'N', b'U', 0, rest @ ..] =
                &rodata[at..]
            else {
                continue;
            };
            let Some((id, next)) = rest.split_at_checked((*len).into()) else {
                continue;
            };
            found = Self {
                len: (*len).into(),
                ..Self::default()
            };
            found.bytes[..id.len()].copy_from_slice(id);
            if next.get(12..18) == Some(b"Linux\0") {
                break;
            }
        }
        found
    }
}
