// SPDX-License-Identifier: GPL-2.0

//! One CPU's samples, counted by location, context, process and stack.
//!
//! Interrupt handlers fill this, so nothing here locks, allocates or panics. A table asks to be
//! emptied when any part of it is half full. If that does not happen in time, new samples lose
//! their stack, then their process, and only then are they lost.

use super::generated::Generated;
use super::location::Location;
use super::stacks::Stacks;
use super::tasks::Tasks;
use crate::plain::{mix, slot, Block, Plain};
use crate::sys::mem::NoMemory;

/// What sets samples at one location apart: a context, and slots in [`Tasks`] and [`Stacks`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub(crate) struct Detail(u32);

impl Detail {
    const CONTEXT: u32 = 0x7;
    /// Set in every detail, so that none matches an empty entry.
    const USED: u32 = 0x8;
    const TASK: u32 = 0xfff0;
    const STACK: u32 = 0xffff_0000;

    pub(crate) const MAX_TASKS: usize = 1 << 12;
    pub(crate) const MAX_STACKS: usize = 1 << 16;

    pub(crate) const fn of_task(task: u16) -> Self {
        Self(Self::USED | (((task as u32) << 4) & Self::TASK))
    }

    #[inline(always)]
    pub(crate) fn in_context(self, context: u32) -> Self {
        Self(self.0 | context)
    }

    #[inline(always)]
    pub(crate) fn with_stack(self, stack: u16) -> Self {
        Self(self.0 | (u32::from(stack) << 16))
    }

    pub(crate) fn context(self) -> u8 {
        (self.0 & Self::CONTEXT) as u8
    }

    pub(crate) fn task(self) -> u16 {
        ((self.0 & Self::TASK) >> 4) as u16
    }

    pub(crate) fn stack(self) -> u16 {
        (self.0 >> 16) as u16
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Entry {
    pub(crate) location: Location,
    pub(crate) detail: Detail,
    /// Interrupts, or sleeps.
    pub(crate) count: u32,
    /// The weight and 0 for samples; nanoseconds asleep and waiting for sleeps.
    pub(crate) sums: [u64; 2],
}

// SAFETY: Integers that fill 32 bytes.
unsafe impl Plain for Entry {}

/// A table's own books. What it recorded is the sum of its entries.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) interrupts: u64,
    pub(crate) taken: u64,
    pub(crate) filtered: u64,
    pub(crate) lost: u64,
    pub(crate) unwind_fallbacks: u64,
    pub(crate) unwind_checked: u64,
    pub(crate) unwind_mismatches: u64,
}

/// Adds to a count in interrupt context, where overflow must not panic.
#[inline(always)]
pub(crate) fn add(count: &mut u64, amount: u64) {
    *count = count.wrapping_add(amount);
}

/// How much of a hash table's capacity is in use.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    used: usize,
    capacity: usize,
}

impl Load {
    pub(crate) fn empty(capacity: usize) -> Self {
        Self { used: 0, capacity }
    }

    pub(crate) fn used(&self) -> usize {
        self.used
    }

    /// Takes `amount` more, unless that would fill over `sixteenths` of the capacity.
    ///
    /// Under 16 sixteenths a table always keeps an empty slot, at which every search ends.
    pub(crate) fn take(&mut self, amount: usize, sixteenths: usize) -> bool {
        let used = self.used.saturating_add(amount);
        let fits = used <= self.capacity.wrapping_mul(sixteenths) / 16;
        if fits {
            self.used = used;
        }
        fits
    }

    pub(crate) fn is_half(&self) -> bool {
        self.used >= self.capacity / 2
    }

    pub(crate) fn clear(&mut self) {
        self.used = 0;
    }
}

pub(crate) struct Table {
    pub(crate) tally: Tally,
    entries: Block<Entry>,
    load: Load,
    pub(crate) tasks: Tasks,
    pub(crate) stacks: Stacks,
    pub(crate) generated: Generated,
}

impl Table {
    /// Makes one of a CPU's two tables. `share` is the memory for both, and for their
    /// unwinding caches, of `share / 32` each.
    pub(crate) fn new(share: usize, stacks: bool) -> Result<Self, NoMemory> {
        let entries = Block::<Entry>::within(share / if stacks { 8 } else { 4 })?;
        Ok(Self {
            tally: Tally::default(),
            load: Load::empty(entries.len()),
            entries,
            tasks: Tasks::within(share / if stacks { 256 } else { 64 })?,
            stacks: if stacks {
                Stacks::within(share / 16, share / 4)?
            } else {
                Stacks::within(0, 0)?
            },
            generated: Generated::within(share / 256)?,
        })
    }

    /// Counts a sample or a sleep, which weighs `weight` in the books and adds `sums` to its entry.
    ///
    /// True if the table should now be emptied.
    #[inline(always)]
    pub(crate) fn count(
        &mut self,
        location: Location,
        detail: Detail,
        weight: u64,
        sums: [u64; 2],
    ) -> bool {
        let entry = self.entries.at(Self::home(location, detail));
        if entry.location == location && entry.detail == detail && entry.count < i32::MAX as u32 {
            Self::bump(entry, sums);
            return false;
        }
        self.count_elsewhere(location, detail, weight, sums[0], sums[1])
    }

    #[inline(always)]
    fn home(location: Location, detail: Detail) -> usize {
        slot(mix(detail.0.into(), location.0))
    }

    #[inline(always)]
    fn bump(entry: &mut Entry, sums: [u64; 2]) {
        entry.count = entry.count.wrapping_add(1);
        add(&mut entry.sums[0], sums[0]);
        add(&mut entry.sums[1], sums[1]);
    }

    #[inline(never)]
    fn count_elsewhere(
        &mut self,
        location: Location,
        mut detail: Detail,
        weight: u64,
        first: u64,
        second: u64,
    ) -> bool {
        let mut index = Self::home(location, detail);
        loop {
            let entry = self.entries.at(index);
            if entry.location == location && entry.detail == detail && entry.count < u32::MAX {
                Self::bump(entry, [first, second]);
                return entry.count > i32::MAX as u32;
            }
            if entry.count != 0 {
                index = index.wrapping_add(1);
                continue;
            }
            let (sixteenths, next_to_go) = match (detail.stack(), detail.task()) {
                (0, 0) => (15, 0),
                (0, _) => (12, Detail::TASK),
                _ => (10, Detail::STACK),
            };
            if self.load.take(1, sixteenths) {
                *entry = Entry {
                    location,
                    detail,
                    count: 1,
                    sums: [first, second],
                };
                return self.is_crowded();
            }
            if next_to_go == 0 {
                add(&mut self.tally.lost, weight);
                return true;
            }
            detail = Detail(detail.0 & !next_to_go);
            index = Self::home(location, detail);
        }
    }

    /// Whatever is new in any part also makes a new entry, so a look at that time is enough.
    fn is_crowded(&self) -> bool {
        self.load.is_half()
            || self.tasks.is_crowded()
            || self.stacks.is_crowded()
            || self.generated.is_crowded()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries
            .iter()
            .filter(|entry| entry.count != 0)
            .take(self.load.used())
    }

    pub(crate) fn clear(&mut self) {
        if self.load.used() != 0 {
            self.entries.clear();
            self.load.clear();
        }
        self.tally = Tally::default();
        self.tasks.clear();
        self.stacks.clear();
        self.generated.clear();
    }

    /// All that the table writes to, besides itself.
    pub(crate) fn memory(&self) -> [&[u8]; 6] {
        let [slots, frames] = self.stacks.memory();
        let [functions, names] = self.generated.memory();
        [
            self.entries.memory(),
            self.tasks.memory(),
            slots,
            frames,
            functions,
            names,
        ]
    }
}
