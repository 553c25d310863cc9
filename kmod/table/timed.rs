// SPDX-License-Identifier: GPL-2.0

//! One CPU's intervals, added up by what they were and about how long they took.
//!
//! Handlers fill this, so nothing here locks, allocates or panics. If a crowded table is not emptied
//! in time, new intervals lose their stacks, then their task, and only then are they lost.

use super::entries::Tally;
use super::entry::Detail;
use super::generated::Generated;
use super::load::Load;
use super::slowest::{self, Bars};
use super::stacks::Stacks;
use super::tasks::Tasks;
use crate::image::location::Location;
use crate::sys::block::Block;
use crate::sys::mem::{boxed, NoMemory, Node};
use crate::sys::prelude::KBox;
use crate::util::abi::KPROF_MAX_SLOWEST;
use crate::util::hash::mix;
use crate::util::math::add;
use crate::util::plain::Plain;

/// The sixteenths of the entries at which the table asks to be emptied, and within which a new one
/// keeps its stacks, and its task.
const CROWDED_AT: usize = 10;
const STACKS_WITHIN: usize = 12;
const TASKS_WITHIN: usize = 14;

/// The bucket of a duration, as `struct kprof_interval` defines it: eight to each doubling.
#[inline(always)]
pub(crate) fn bucket(ns: u64) -> u16 {
    let shift = ((ns >> 3) | 1).ilog2();
    (shift << 3).wrapping_add(ns.wrapping_shr(shift) as u32) as u16
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(crate) struct Key {
    pub(crate) location: Location,
    pub(crate) detail: Detail,
    pub(crate) bucket: u16,
    /// An `enum kprof_kind`.
    pub(crate) kind: u16,
    /// A number in the table, or 0.
    pub(crate) waker_stack: u32,
    /// The address of a lock that may have a symbol, or 0.
    pub(crate) lock: u64,
    pub(crate) peer: [u64; 2],
    /// That in which the intervals ended; 0 without a time axis.
    pub(crate) slice: u64,
}

// SAFETY: Integers that fill 56 bytes.
unsafe impl Plain for Key {}

impl Key {
    #[inline(always)]
    fn hash(&self) -> u64 {
        let labels = self.lock ^ self.peer[0] ^ self.peer[1].rotate_left(7);
        let labels = labels ^ u64::from(self.waker_stack) ^ self.slice.rotate_left(38);
        let numbers = (self.detail.bits() >> 8) ^ (u64::from(self.bucket) << 54);
        mix(0, self.location.0 ^ numbers ^ labels ^ u64::from(self.kind))
    }

    /// Which of the [`Bars`] its intervals must clear to be kept singly.
    #[inline(always)]
    pub(crate) fn class(&self) -> u8 {
        slowest::class_of(self.location.0 ^ self.lock ^ u64::from(self.kind))
    }
}

/// The fields of `struct kprof_interval` that have these names.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Sums {
    pub(crate) count: u64,
    pub(crate) total_ns: u64,
    pub(crate) max_ns: u64,
    pub(crate) delayed: u64,
    pub(crate) delay_ns: u64,
    pub(crate) max_delay_ns: u64,
}

// SAFETY: Integers.
unsafe impl Plain for Sums {}

impl Sums {
    pub(crate) fn of_one(ns: u64, delay_ns: Option<u64>) -> Self {
        let mut sums = Self::ZERO;
        sums.count(ns, delay_ns);
        sums
    }

    #[inline(always)]
    pub(crate) fn count(&mut self, ns: u64, delay_ns: Option<u64>) {
        add(&mut self.count, 1);
        add(&mut self.total_ns, ns);
        if ns > self.max_ns {
            self.max_ns = ns;
        }
        if let Some(delay_ns) = delay_ns {
            add(&mut self.delayed, 1);
            add(&mut self.delay_ns, delay_ns);
            self.max_delay_ns = self.max_delay_ns.max(delay_ns);
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Timed {
    pub(crate) key: Key,
    pub(crate) sums: Sums,
}

// SAFETY: Two plain parts of whole words.
unsafe impl Plain for Timed {}

/// An interval that is kept by itself.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Single {
    pub(crate) timed: Timed,
    /// By CLOCK_MONOTONIC.
    pub(crate) start_ns: u64,
    /// Its task's address, by which its samples are found.
    pub(crate) task: u64,
}

// SAFETY: Plain parts of whole words.
unsafe impl Plain for Single {}

/// What the numbers in a table's keys refer to.
pub(crate) struct Referents {
    pub(crate) stacks: Stacks,
    /// These two are boxed since a table is made on the kernel's small stack.
    pub(crate) tasks: KBox<Tasks>,
    pub(crate) generated: KBox<Generated>,
}

pub(crate) struct TimedTable {
    /// Only its `filtered` and `lost` are used. The rest follows from the entries.
    pub(crate) tally: Tally,
    /// Whether an entry is meant to have a stack.
    pub(crate) has_stacks: bool,
    entries: Block<Timed>,
    load: Load,
    singles: Block<Single>,
    singles_len: usize,
    pub(crate) referents: Referents,
}

impl TimedTable {
    /// `share` is as for a table of samples.
    #[inline(never)]
    pub(crate) fn new(
        share: usize,
        stacks: bool,
        threads: bool,
        node: Node,
    ) -> Result<Self, NoMemory> {
        let bytes = |in_1024: usize| share / 1024 * in_1024;
        let entries = Block::<Timed>::within(bytes(if stacks { 200 } else { 300 }), node)?;
        let singles = (KPROF_MAX_SLOWEST as usize + 1) * size_of::<Single>();
        Ok(Self {
            tally: Tally::default(),
            has_stacks: stacks,
            load: Load::crowded_at(entries.len(), CROWDED_AT),
            entries,
            singles: Block::within(singles.min(bytes(32)), node)?,
            singles_len: 0,
            referents: Referents {
                tasks: Tasks::within(bytes(20), bytes(6), threads, node)?,
                stacks: Stacks::within(bytes(24), bytes(if stacks { 164 } else { 64 }), node)?,
                generated: boxed(Generated::within(bytes(1), node)?)?,
            },
        })
    }

    /// The sums for an interval in a table whose keys have no labels, if they are where they are
    /// first looked for.
    #[inline(always)]
    pub(crate) fn sums_at_home(
        &mut self,
        location: Location,
        detail: Detail,
        kind: u16,
        ns: u64,
    ) -> Option<&mut Sums> {
        let key = Key {
            location,
            detail,
            bucket: bucket(ns),
            kind,
            ..Key::ZERO
        };
        let (_, Timed { key: found, sums }) = self.entries.home(key.hash());
        let what = |key: &Key| (key.location, key.detail, key.bucket, key.kind);
        (what(found) == what(&key)).then_some(sums)
    }

    /// Counts any interval.
    pub(crate) fn count(&mut self, mut key: Key, ns: u64, delay_ns: Option<u64>) {
        let (mut index, mut entry) = self.entries.home(key.hash());
        while entry.key != key {
            if entry.key.detail != Detail::NONE {
                (index, entry) = self.entries.after(index);
                continue;
            }
            let bare = Key {
                detail: key.detail.without_stack(),
                peer: [0; 2],
                waker_stack: 0,
                ..key
            };
            let (within, less) = match key.detail.task() {
                _ if bare != key => (STACKS_WITHIN, Some(bare)),
                0 => (Load::MOST, None),
                _ => (
                    TASKS_WITHIN,
                    Some(Key {
                        detail: key.detail.without_task(),
                        ..key
                    }),
                ),
            };
            if self.load.take(1, within) {
                entry.key = key;
                break;
            }
            let Some(less) = less else {
                return add(&mut self.tally.lost, 1);
            };
            key = less;
            (index, entry) = self.entries.home(key.hash());
        }
        entry.sums.count(ns, delay_ns);
    }

    /// Keeps an interval singly. If that fills the list, one is dropped, and its bar rises.
    pub(crate) fn keep(&mut self, single: &Single, bars: &Bars) {
        let Some(free) = self.singles.get_mut(self.singles_len) else {
            return;
        };
        *free = *single;
        if self.singles_len.wrapping_add(1) < self.singles.len() {
            self.singles_len = self.singles_len.wrapping_add(1);
            return;
        }
        let rank = |single: &Single| (single.timed.key.class(), single.timed.sums.total_ns);
        let dropped = bars.choose_one_to_drop(self.singles.iter().map(rank));
        if let Some(dropped) = self.singles.get_mut(dropped) {
            *dropped = *single;
        }
    }

    pub(crate) fn is_crowded(&self) -> bool {
        let Referents {
            tasks,
            stacks,
            generated,
        } = &self.referents;
        self.load.is_crowded()
            || tasks.is_crowded()
            || stacks.is_crowded()
            || generated.is_crowded()
    }

    /// The entries and the singles, with what their numbers refer to.
    pub(crate) fn contents(&mut self) -> (impl Iterator<Item = &Timed>, &[Single], &mut Referents) {
        let entries = self.entries.iter().filter(|entry| entry.sums.count != 0);
        let singles = &self.singles[..self.singles_len];
        (entries.take(self.load.used()), singles, &mut self.referents)
    }

    /// Empties a table whose contents the totals do not get, or are about to forget.
    pub(crate) fn discard(&mut self) {
        self.clear();
        self.referents.tasks.cgroups.clear();
    }

    pub(crate) fn clear(&mut self) {
        if self.load.used() != 0 {
            self.entries.clear();
            self.load.clear();
        }
        (self.tally, self.singles_len) = (Tally::default(), 0);
        self.referents.tasks.clear();
        self.referents.stacks.clear();
        self.referents.generated.clear();
    }

    /// The memory that it takes, besides itself.
    pub(crate) fn bytes(&self) -> usize {
        let Referents {
            tasks,
            stacks,
            generated,
        } = &self.referents;
        let blocks = [self.entries.memory(), self.singles.memory()].into_iter();
        let blocks = blocks
            .chain(tasks.memory())
            .chain(stacks.memory())
            .chain(generated.memory());
        blocks.map(|block| block.len()).sum::<usize>() + size_of::<Tasks>() + size_of::<Generated>()
    }
}
