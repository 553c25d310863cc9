// SPDX-License-Identifier: GPL-2.0

//! The names of generated code that one CPU's table has seen.
//!
//! BPF programs and ftrace trampolines come and go without notice, and reuse each other's
//! addresses. So each is named while the sample is taken, when it is certainly there.

use core::ops::Range;

use super::load::Load;
use crate::image::location::Location;
use crate::sys::block::Block;
use crate::sys::mem::{NoMemory, Node};
use crate::util::plain::Plain;

const MAX_FUNCTIONS: usize = 32;
/// Even the smallest table has room for a BPF program's name.
const MIN_NAME_BYTES: usize = 128;

/// A function that belongs to no file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Function<'a> {
    /// `KPROF_IMAGE_BPF` or `KPROF_IMAGE_FTRACE`.
    pub(crate) image: u32,
    pub(crate) name: &'a [u8],
    pub(crate) size: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Known {
    image: u32,
    size: u32,
    name: u32,
    name_len: u32,
}

// SAFETY: Integers that fill 16 bytes.
unsafe impl Plain for Known {}

#[repr(align(128))]
pub(crate) struct Generated {
    functions: Block<Known>,
    len: usize,
    names: Block<u8>,
    names_load: Load,
}

impl Generated {
    pub(crate) fn within(bytes: usize, node: Node) -> Result<Self, NoMemory> {
        let names = Block::<u8>::within(bytes.max(MIN_NAME_BYTES), node)?;
        Ok(Self {
            functions: Block::within(MAX_FUNCTIONS * size_of::<Known>(), node)?,
            len: 0,
            names_load: Load::empty(names.len()),
            names,
        })
    }

    /// The location of `offset` in `function`. With no room, [`Self::get`] will not know it.
    pub(crate) fn locate(&mut self, function: Function<'_>, offset: u32) -> Location {
        let entry = (0..self.len).find(|&entry| self.get(entry) == Some(function));
        Location::generated(
            entry
                .or_else(|| self.insert(function))
                .unwrap_or(MAX_FUNCTIONS),
            offset,
        )
    }

    fn insert(&mut self, function: Function<'_>) -> Option<usize> {
        let Function { image, name, size } = function;
        let (entry, first) = (self.len, self.names_load.used());
        let known = self.functions.get_mut(entry)?;
        self.names
            .get_mut(first..)?
            .get_mut(..name.len())?
            .copy_from_slice(name);
        self.names_load.take(name.len(), Load::ALL);
        *known = Known {
            image,
            size,
            name: first as u32,
            name_len: name.len() as u32,
        };
        self.len = entry.wrapping_add(1);
        Some(entry)
    }

    pub(crate) fn get(&self, entry: usize) -> Option<Function<'_>> {
        let known = self.functions.get(..self.len)?.get(entry)?;
        let name = self
            .names
            .get(known.name as usize..)?
            .get(..known.name_len as usize)?;
        Some(Function {
            image: known.image,
            name,
            size: known.size,
        })
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.len >= MAX_FUNCTIONS / 2 || self.names_load.is_crowded()
    }

    pub(crate) fn clear(&mut self) {
        self.len = 0;
        self.names_load.clear();
    }

    pub(crate) fn memory(&self) -> [Range<usize>; 2] {
        [self.functions.memory(), self.names.memory()]
    }
}
