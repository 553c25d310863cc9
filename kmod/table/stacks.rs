// SPDX-License-Identifier: GPL-2.0

//! The stacks that one CPU's table has seen.
//!
//! The hash only says where to look. Two stacks are the same when all their frames are.

use core::ops::Range;

use super::entry::Detail;
use super::load::Load;
use crate::image::location::Location;
use crate::sys::block::Block;
use crate::sys::mem::{NoMemory, Node};
use crate::util::plain::Plain;

/// The sixteenths of the slots that may be in use.
const STACKS_WITHIN: usize = 14;
/// The sixteenths of the slots, and of the frames, at which the table asks to be emptied.
const SLOTS_CROWDED_AT: usize = 10;
const FRAMES_CROWDED_AT: usize = 12;

#[derive(Clone, Copy)]
#[repr(C)]
struct StackSlot {
    hash: u32,
    /// The stack's number in the totals, once it has one.
    kept: u32,
    first: u32,
    depth: u16,
    /// An `enum kprof_stack_end`; 0 in an empty slot.
    end: u16,
}

// SAFETY: Integers that fill 16 bytes.
unsafe impl Plain for StackSlot {}

impl StackSlot {
    #[inline(always)]
    fn frames<'a>(&self, all: &'a [Location]) -> Option<&'a [Location]> {
        let first = self.first as usize;
        all.get(first..first.wrapping_add(self.depth.into()))
    }
}

pub(crate) struct Stacks {
    slots: Block<StackSlot>,
    load: Load,
    frames: Block<Location>,
    frames_load: Load,
}

impl Stacks {
    pub(crate) fn within(
        slot_bytes: usize,
        frame_bytes: usize,
        node: Node,
    ) -> Result<Self, NoMemory> {
        let slots = Block::<StackSlot>::within(
            slot_bytes.min(Detail::MAX_STACKS / 2 * size_of::<StackSlot>()),
            node,
        )?;
        let frames = Block::<Location>::within(frame_bytes, node)?;
        Ok(Self {
            load: Load::crowded_at(slots.len(), SLOTS_CROWDED_AT),
            slots,
            frames_load: Load::crowded_at(frames.len(), FRAMES_CROWDED_AT),
            frames,
        })
    }

    /// A number for this stack that is not 0, or 0 if there is no room. `end` is not 0.
    #[inline(always)]
    pub(crate) fn intern(&mut self, hash: u64, frames: &[Location], end: u8) -> u16 {
        let (mut index, mut slot) = self.slots.home(hash);
        loop {
            let number = (index as u16).wrapping_add(1);
            if slot.hash == (hash >> 32) as u32 {
                let slot = *slot;
                // They are nearly always the same, and a loop with no early exit is unrolled.
                let same = |known: &[Location]| {
                    let pairs = known.iter().zip(frames);
                    pairs.fold(0, |differing, (a, b)| differing | (a.0 ^ b.0)) == 0
                };
                if (slot.end, usize::from(slot.depth)) == (end.into(), frames.len())
                    && slot.frames(&self.frames).is_some_and(same)
                {
                    return number;
                }
                if slot.end == 0 {
                    break;
                }
            } else if slot.end == 0 {
                break;
            }
            (index, slot) = self.slots.after(index);
        }
        self.insert(index, hash, frames, end)
            .map_or(0, |()| (index as u16).wrapping_add(1))
    }

    #[inline(never)]
    fn insert(&mut self, index: usize, hash: u64, frames: &[Location], end: u8) -> Option<()> {
        let first = self.frames_load.used();
        let room = self.frames.get_mut(first..)?.get_mut(..frames.len())?;
        self.load.take(1, STACKS_WITHIN).then_some(())?;
        self.frames_load.take(frames.len(), Load::ALL);
        room.iter_mut()
            .zip(frames)
            .for_each(|(to, from)| *to = *from);
        *self.slots.get_mut(index)? = StackSlot {
            hash: (hash >> 32) as u32,
            kept: 0,
            first: first as u32,
            depth: frames.len() as u16,
            end: end.into(),
        };
        Some(())
    }

    /// A stack's frames, its end, and a place for its number in the totals, which starts as 0.
    pub(crate) fn get(&mut self, number: u16) -> Option<(&[Location], u8, &mut u32)> {
        let slot = self.slots.get_mut(usize::from(number).checked_sub(1)?)?;
        Some((slot.frames(&self.frames)?, slot.end as u8, &mut slot.kept))
    }

    /// Forgets the stacks' numbers in the totals, as is due when those change.
    pub(crate) fn forget_kept(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.kept = 0);
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.load.is_crowded() || self.frames_load.is_crowded()
    }

    pub(crate) fn clear(&mut self) {
        if self.load.used() != 0 {
            self.slots.clear();
            self.load.clear();
            self.frames_load.clear();
        }
    }

    pub(crate) fn memory(&self) -> [Range<usize>; 2] {
        [self.slots.memory(), self.frames.memory()]
    }
}
