// SPDX-License-Identifier: GPL-2.0

//! One CPU's samples, counted by location, context, process and stack.
//!
//! Interrupt handlers fill this, so nothing here locks, allocates or panics. A table asks to be
//! emptied when any part of it is crowded. If that does not happen in time, new samples lose
//! their thread, then their stack, then their process, and only then are they lost.

use core::ops::Range;

use super::entry::{hash, Detail, Entry};
use super::generated::Generated;
use super::load::Load;
use super::log::{Log, Stamp};
use super::stacks::Stacks;
use super::tasks::Tasks;
use crate::image::location::Location;
use crate::sys::block::Block;
use crate::sys::mem::{boxed, NoMemory, Node};
use crate::sys::prelude::KBox;
use crate::util::math::add;
use crate::util::plain::Plain;

/// The sixteenths of the entries within which a new one keeps its stack, and its process.
const STACKS_WITHIN: usize = 12;
const TASKS_WITHIN: usize = 14;

/// A table's own books. What it recorded is the sum of its entries.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) interrupts: u64,
    pub(crate) taken: u64,
    pub(crate) filtered: u64,
    /// The part of `filtered` that a KVM guest ran for.
    pub(crate) guest: u64,
    pub(crate) lost: u64,
    pub(crate) unwind_fallbacks: u64,
    pub(crate) unwind_checked: u64,
    pub(crate) unwind_mismatches: u64,
}

impl Tally {
    /// Counts one interrupt or event, which stands for `weight` periods.
    #[inline(always)]
    pub(crate) fn take(&mut self, weight: u64) {
        add(&mut self.interrupts, 1);
        add(&mut self.taken, weight);
    }
}

pub(crate) struct Table {
    pub(crate) tally: Tally,
    /// Whether an entry is meant to have a stack.
    pub(crate) has_stacks: bool,
    /// Whether one in user mode is too.
    pub(crate) has_user_stacks: bool,
    /// Which of the run's events it is for.
    pub(crate) event: u8,
    entries: Block<Entry>,
    load: Load,
    /// The sixteenths of the entries within which a new one keeps its thread.
    threads_within: usize,
    pub(crate) stacks: Stacks,
    /// These two are boxed since a table is made on the kernel's small stack.
    pub(crate) tasks: KBox<Tasks>,
    pub(crate) generated: KBox<Generated>,
    /// It stays empty in a run without a time axis.
    pub(crate) log: Log,
}

/// How a table's memory is divided, in 1024ths of what a CPU's two tables have together.
struct Shares {
    entries: usize,
    tasks: usize,
    cgroups: usize,
    stacks: usize,
    frames: usize,
    generated: usize,
    /// The sixteenths of the entries at which the table asks to be emptied.
    crowded_at: usize,
}

impl Shares {
    const WHOLE: usize = 1024;

    /// With no stacks to give up first, a table can be let fill further. A few more probes cost far
    /// less than spilling the addresses of a busy path again and again.
    const FLAT: Self = Self {
        entries: 452,
        tasks: 32,
        cgroups: 12,
        stacks: 0,
        frames: 0,
        generated: 4,
        crowded_at: 12,
    };

    /// This leaves a sixteenth for each table's cache of unwinding rules.
    const WITH_STACKS: Self = Self {
        entries: 152,
        tasks: 12,
        cgroups: 3,
        stacks: 48,
        frames: 224,
        generated: 1,
        crowded_at: 10,
    };
}

impl Table {
    /// Makes one of a CPU's two tables. `share` is the memory for both, and for their
    /// unwinding caches, of `share / 16` each.
    #[inline(never)]
    pub(crate) fn new(
        share: usize,
        stacks: bool,
        threads: bool,
        node: Node,
    ) -> Result<Self, NoMemory> {
        let shares = if stacks {
            &Shares::WITH_STACKS
        } else {
            &Shares::FLAT
        };
        let bytes = |part: usize| share / Shares::WHOLE * part;
        let entries = Block::<Entry>::within(bytes(shares.entries), node)?;
        Ok(Self {
            tally: Tally::default(),
            has_stacks: stacks,
            event: 0,
            load: Load::crowded_at(entries.len(), shares.crowded_at),
            threads_within: shares.crowded_at + 1,
            entries,
            tasks: Tasks::within(bytes(shares.tasks), bytes(shares.cgroups), threads, node)?,
            stacks: Stacks::within(bytes(shares.stacks), bytes(shares.frames), node)?,
            generated: boxed(Generated::within(bytes(shares.generated), node)?)?,
            log: Log::within(0, false, node)?,
            has_user_stacks: false,
        })
    }

    /// Counts a sample, unless that needs more than an entry in a table that is not crowded. Gives
    /// the index of that entry.
    #[inline(always)]
    pub(crate) fn try_sample(
        &mut self,
        location: Location,
        detail: Detail,
        weight: u64,
    ) -> Option<usize> {
        let (mut index, mut entry) = self.entries.home(hash(location, detail));
        while (entry.location, entry.detail) != (location, detail) {
            if entry.detail == Detail::NONE {
                self.load.take_uncrowded().then_some(())?;
                (entry.location, entry.detail) = (location, detail);
                break;
            }
            // Going round is rare, and leaving it to `count` takes fewer registers.
            index = index.wrapping_add(1);
            entry = self.entries.get_mut(index)?;
        }
        add(&mut entry.sums[0], weight);
        add(&mut entry.sums[1], 1);
        Some(index)
    }

    /// The same, for a table whose log is not crowded and has just had a sample of this slice and weight.
    #[inline(always)]
    pub(crate) fn try_sample_in(
        &mut self,
        slice: u64,
        location: Location,
        detail: Detail,
        weight: u64,
    ) -> Option<()> {
        self.log
            .goes_on_with(Stamp { slice, weight })
            .then_some(())?;
        let entry = self.try_sample(location, detail, weight)?;
        self.log.add(entry);
        Some(())
    }

    /// Counts a sample. True if the table should now be emptied.
    #[inline(always)]
    pub(crate) fn sample(&mut self, location: Location, detail: Detail, weight: u64) -> bool {
        self.count(location, detail, weight).1
    }

    /// The same, and logs it.
    #[inline(always)]
    pub(crate) fn sample_in(
        &mut self,
        slice: u64,
        location: Location,
        detail: Detail,
        weight: u64,
    ) -> bool {
        if !self.log.begin(Stamp { slice, weight }) {
            add(&mut self.tally.lost, weight);
            return true;
        }
        let (Some(entry), is_crowded) = self.count(location, detail, weight) else {
            return true;
        };
        self.log.add(entry);
        is_crowded || self.log.is_crowded()
    }

    /// Gives the index of the sample's entry, unless it is lost, and whether the table is crowded.
    #[inline(always)]
    fn count(&mut self, location: Location, detail: Detail, weight: u64) -> (Option<usize>, bool) {
        let mut new = Entry::ZERO;
        (new.location, new.detail, new.sums) = (location, detail, [weight, 1]);
        let (mut index, mut entry) = self.entries.home(hash(new.location, new.detail));
        loop {
            if (entry.location, entry.detail) == (new.location, new.detail) {
                add(&mut entry.sums[0], weight);
                add(&mut entry.sums[1], 1);
                return (Some(index), false);
            }
            if entry.detail != Detail::NONE {
                (index, entry) = self.entries.after(index);
                continue;
            }
            if self.load.is_crowded() && !self.load.has_room(1, self.threads_within) {
                // Each thread has its own entries, so theirs are by far the most that can be saved.
                if let Some(process) = self.tasks.process_of(new.detail.task()) {
                    new.detail = new.detail.with_task(process);
                    (index, entry) = self.entries.home(hash(new.location, new.detail));
                    continue;
                }
            }
            let (within, less) = match (new.detail.stack(), new.detail.task()) {
                (0, 0) => (Load::MOST, None),
                (0, _) => (TASKS_WITHIN, Some(new.detail.without_task())),
                _ => (STACKS_WITHIN, Some(new.detail.without_stack())),
            };
            if self.load.take(1, within) {
                *entry = new;
                return (Some(index), self.is_crowded());
            }
            let Some(less) = less else {
                add(&mut self.tally.lost, weight);
                return (None, true);
            };
            new.detail = less;
            (index, entry) = self.entries.home(hash(new.location, new.detail));
        }
    }

    /// Whatever is new in any part also makes a new entry, so a look at that time is enough.
    fn is_crowded(&self) -> bool {
        self.load.is_crowded()
            || self.tasks.is_crowded()
            || self.stacks.is_crowded()
            || self.generated.is_crowded()
    }

    /// Takes out each entry, and hands it to `each` with its index and what its numbers refer to.
    #[inline(always)]
    pub(crate) fn take_entries(
        &mut self,
        mut each: impl FnMut(usize, &Entry, &mut Tasks, &mut Stacks, &Generated),
    ) {
        if self.load.used() == 0 {
            return;
        }
        let entries = self.entries.iter_mut().enumerate();
        for (index, entry) in entries.filter(|(_, entry)| entry.detail != Detail::NONE) {
            each(
                index,
                entry,
                &mut self.tasks,
                &mut self.stacks,
                &self.generated,
            );
            *entry = Entry::ZERO;
        }
        self.load.clear();
    }

    /// Empties a table whose contents the totals do not get, or are about to forget.
    pub(crate) fn discard(&mut self) {
        self.clear();
        self.tasks.cgroups.clear();
    }

    pub(crate) fn clear(&mut self) {
        self.take_entries(|_, _, _, _, _| {});
        self.tally = Tally::default();
        self.tasks.clear();
        self.stacks.clear();
        self.generated.clear();
        self.log.clear();
    }

    /// All that the table writes to, besides itself.
    pub(crate) fn memory(&self) -> [Range<usize>; 10] {
        let [tasks, cgroups, paths] = self.tasks.memory();
        let [slots, frames] = self.stacks.memory();
        let [samples, stretches] = self.log.memory();
        let [functions, names] = self.generated.memory();
        [
            self.entries.memory(),
            tasks,
            cgroups,
            paths,
            slots,
            frames,
            functions,
            names,
            samples,
            stretches,
        ]
    }
}
