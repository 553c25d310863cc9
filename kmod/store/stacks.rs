// SPDX-License-Identifier: GPL-2.0

//! The stacks that one CPU's table has seen.
//!
//! The hash only says where to look. Two stacks are the same when all their frames are.

use super::location::Location;
use super::table::{Detail, Load};
use crate::plain::{slot, Block, Plain};
use crate::sys::mem::NoMemory;

#[derive(Clone, Copy)]
#[repr(C)]
struct Slot {
    hash: u64,
    first: u32,
    depth: u16,
    /// An `enum kprof_stack_end`; 0 in an empty slot.
    end: u16,
}

// SAFETY: Integers that fill 16 bytes.
unsafe impl Plain for Slot {}

impl Slot {
    #[inline(always)]
    fn frames<'a>(&self, all: &'a [Location]) -> Option<&'a [Location]> {
        all.get(self.first as usize..)?.get(..self.depth.into())
    }
}

pub(crate) struct Stacks {
    slots: Block<Slot>,
    load: Load,
    frames: Block<Location>,
    frames_load: Load,
}

impl Stacks {
    pub(crate) fn within(slot_bytes: usize, frame_bytes: usize) -> Result<Self, NoMemory> {
        let slots =
            Block::<Slot>::within(slot_bytes.min(Detail::MAX_STACKS / 2 * size_of::<Slot>()))?;
        let frames = Block::<Location>::within(frame_bytes)?;
        Ok(Self {
            load: Load::empty(slots.len()),
            slots,
            frames_load: Load::empty(frames.len()),
            frames,
        })
    }

    /// A number for this stack that is not 0, or 0 if there is no room. `end` is not 0.
    #[inline(always)]
    pub(crate) fn intern(&mut self, hash: u64, frames: &[Location], end: u8) -> u16 {
        let mut index = slot(hash);
        loop {
            index = self.slots.wrap(index);
            let number = index.wrapping_add(1);
            let slot = self.slots.at(index);
            if slot.hash == hash
                && slot.end == end.into()
                && usize::from(slot.depth) == frames.len()
            {
                let same = |known: &[Location]| known.iter().zip(frames).all(|(a, b)| a == b);
                if slot.frames(&self.frames).is_some_and(same) {
                    return number as u16;
                }
            } else if slot.end == 0 {
                return self
                    .insert(index, hash, frames, end)
                    .map_or(0, |()| number as u16);
            }
            index = number;
        }
    }

    #[inline(never)]
    fn insert(&mut self, index: usize, hash: u64, frames: &[Location], end: u8) -> Option<()> {
        let first = self.frames_load.used();
        let room = self.frames.get_mut(first..)?.get_mut(..frames.len())?;
        self.load.take(1, 14).then_some(())?;
        self.frames_load.take(frames.len(), 16);
        room.copy_from_slice(frames);
        *self.slots.at(index) = Slot {
            hash,
            first: first as u32,
            depth: frames.len() as u16,
            end: end.into(),
        };
        Some(())
    }

    /// A stack's frames and its end.
    pub(crate) fn get(&self, number: u16) -> Option<(&[Location], u8)> {
        let slot = self.slots.get(usize::from(number).checked_sub(1)?)?;
        Some((slot.frames(&self.frames)?, slot.end as u8))
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.load.is_half() || self.frames_load.is_half()
    }

    pub(crate) fn clear(&mut self) {
        if self.load.used() != 0 {
            self.slots.clear();
            self.load.clear();
            self.frames_load.clear();
        }
    }

    pub(crate) fn memory(&self) -> [&[u8]; 2] {
        [self.slots.memory(), self.frames.memory()]
    }
}
