// SPDX-License-Identifier: GPL-2.0

//! The lists that a CPU's entries are added to, which are the sections of a snapshot.

use super::list::IndexedList;
use crate::sys::mem::List;
use crate::table::entry::Entry;
use crate::util::abi::{kprof_arc, kprof_row, kprof_sleep, kprof_stack};
use crate::util::hash::mix;
use crate::util::math::add;
use crate::util::plain::Plain;

/// The lists of a snapshot. Stack numbers are their indexes plus 1.
pub(crate) struct Counts {
    pub(crate) stacks: IndexedList<kprof_stack>,
    pub(crate) frames: List<u64>,
    pub(crate) rows: IndexedList<kprof_row>,
    pub(crate) arcs: IndexedList<kprof_arc>,
    pub(crate) sleeps: IndexedList<kprof_sleep>,
}

impl Counts {
    pub(crate) const fn new() -> Self {
        Self {
            stacks: IndexedList::new(),
            frames: List::new(),
            rows: IndexedList::new(),
            arcs: IndexedList::new(),
            sleeps: IndexedList::new(),
        }
    }
}

/// Everything that can set rows apart. Each kind of row keeps some of it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Key {
    pub(crate) location: u64,
    pub(crate) stack: u32,
    pub(crate) task: u32,
    pub(crate) cpu: u16,
    pub(crate) context: u8,
}

impl Key {
    #[inline(always)]
    pub(crate) fn hash(&self) -> u64 {
        let numbers = (u64::from(self.stack) << 32) | u64::from(self.task);
        let place = (u64::from(self.cpu) << 8) | u64::from(self.context);
        mix(mix(mix(0, self.location), numbers), place)
    }
}

pub(crate) fn arc_hash(caller: u64, callee: u64) -> u64 {
    mix(mix(0, caller), callee)
}

/// A spill works this out frame by frame, as it names them.
pub(crate) fn stack_hash(end: u8, frames: &[u64]) -> u64 {
    frames.iter().copied().fold(end.into(), mix)
}

/// What a table's entries mean, and where they go.
pub(crate) trait Row: Copy {
    fn list(counts: &mut Counts) -> &mut IndexedList<Self>;
    /// A row with no counts yet.
    fn new(key: &Key) -> Self;
    /// The part of its key that it keeps, with zeros for the rest.
    fn key(&self) -> Key;
    /// What the entry counts for in the books.
    fn weight(entry: &Entry) -> u64;
    fn add(&mut self, entry: &Entry);
}

impl Row for kprof_row {
    fn list(counts: &mut Counts) -> &mut IndexedList<Self> {
        &mut counts.rows
    }

    fn new(
        &Key {
            location,
            stack,
            task,
            cpu,
            context,
        }: &Key,
    ) -> Self {
        Self {
            location,
            stack,
            task,
            cpu,
            context,
            ..Plain::ZERO
        }
    }

    fn key(&self) -> Key {
        let Self {
            location,
            stack,
            task,
            cpu,
            context,
            ..
        } = *self;
        Key {
            location,
            stack,
            task,
            cpu,
            context,
        }
    }

    fn weight(entry: &Entry) -> u64 {
        entry.sums[0]
    }

    fn add(&mut self, entry: &Entry) {
        add(&mut self.weight, entry.sums[0]);
        add(&mut self.interrupts, entry.sums[1]);
    }
}

impl Row for kprof_sleep {
    fn list(counts: &mut Counts) -> &mut IndexedList<Self> {
        &mut counts.sleeps
    }

    fn new(
        &Key {
            location,
            stack,
            task,
            ..
        }: &Key,
    ) -> Self {
        Self {
            location,
            stack,
            task,
            ..Plain::ZERO
        }
    }

    fn key(&self) -> Key {
        Key {
            location: self.location,
            stack: self.stack,
            task: self.task,
            cpu: 0,
            context: 0,
        }
    }

    fn weight(entry: &Entry) -> u64 {
        entry.sleeps.into()
    }

    fn add(&mut self, entry: &Entry) {
        self.count += u64::from(entry.sleeps);
        self.asleep_ns = self.asleep_ns.saturating_add(entry.sums[0]);
        self.waiting_ns = self.waiting_ns.saturating_add(entry.sums[1]);
    }
}
