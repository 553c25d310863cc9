// SPDX-License-Identifier: GPL-2.0

//! One CPU's counts of calls, by caller and callee. Nothing here locks, allocates or panics.

use core::ops::Range;

use super::load::Load;
use crate::sys::block::Block;
use crate::sys::mem::{NoMemory, Node};
use crate::util::hash::mix;
use crate::util::math::add;
use crate::util::plain::Plain;

/// All kernel code lies in the top 2 GiB, so the low half of an address tells the rest.
const HIGH_HALF: u64 = 0xffff_ffff << 32;

#[derive(Clone, Copy)]
#[repr(C)]
struct ArcSlot {
    /// The low halves of the two addresses; 0 in an empty slot.
    key: u64,
    calls: u64,
}

// SAFETY: Two integers.
unsafe impl Plain for ArcSlot {}

#[inline(always)]
fn key_of(caller: u64, callee: u64) -> u64 {
    (caller << 32) | u64::from(callee as u32)
}

#[repr(align(128))]
pub(crate) struct Arcs {
    slots: Block<ArcSlot>,
    load: Load,
    pub(crate) filtered: u64,
    pub(crate) lost: u64,
}

impl Arcs {
    pub(crate) fn within(bytes: usize, node: Node) -> Result<Self, NoMemory> {
        let slots = Block::<ArcSlot>::within(bytes, node)?;
        Ok(Self {
            load: Load::empty(slots.len()),
            slots,
            filtered: 0,
            lost: 0,
        })
    }

    /// As [`Self::count`], for an arc that the table has. For any other it gives false.
    #[inline(always)]
    pub(crate) fn count_again(&mut self, caller: u64, callee: u64) -> bool {
        let key = key_of(caller, callee);
        let (mut index, mut slot) = self.slots.home(mix(0, key));
        while slot.key != key {
            if slot.key == 0 {
                return false;
            }
            (index, slot) = self.slots.after(index);
        }
        add(&mut slot.calls, 1);
        true
    }

    /// Counts a call of `callee` that will return to `caller`, which is 0 if it is not wanted.
    ///
    /// True if the table should now be emptied.
    #[inline(always)]
    pub(crate) fn count(&mut self, caller: u64, callee: u64) -> bool {
        let key = key_of(caller, callee);
        let (mut index, mut slot) = self.slots.home(mix(0, key));
        loop {
            if slot.key == key {
                add(&mut slot.calls, 1);
                return false;
            }
            if slot.key == 0 {
                if self.load.take(1, Load::MOST) {
                    *slot = ArcSlot { key, calls: 1 };
                } else {
                    add(&mut self.lost, 1);
                }
                return self.load.is_crowded();
            }
            (index, slot) = self.slots.after(index);
        }
    }

    /// Each arc's return address, if kept, its callee and its number of calls.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Option<u64>, u64, u64)> + '_ {
        self.slots.iter().filter(|slot| slot.key != 0).map(|slot| {
            let caller = slot.key >> 32;
            (
                (caller != 0).then_some(HIGH_HALF | caller),
                HIGH_HALF | slot.key,
                slot.calls,
            )
        })
    }

    pub(crate) fn clear(&mut self) {
        if self.load.used() != 0 {
            self.slots.clear();
        }
        self.load.clear();
        (self.filtered, self.lost) = (0, 0);
    }

    pub(crate) fn memory(&self) -> Range<usize> {
        self.slots.memory()
    }
}
