// SPDX-License-Identifier: GPL-2.0

//! Emptying a CPU's table of intervals into the totals.

use core::ops::RangeInclusive;

use super::occurrences::Occurrence;
use super::rows::{absorb, interval_key};
use super::spill::has_room_for_stacks;
use super::Totals;
use crate::image::location::Location;
use crate::sys::mem::List;
use crate::table::slowest::Bars;
use crate::table::timed::{Referents, Single, Timed, TimedTable};
use crate::util::abi::{
    kprof_books, kprof_inside, kprof_interval, kprof_lock, kprof_occurrence,
    KPROF_OCCURRENCE_PARTIAL, KPROF_OCCURRENCE_UNFINISHED,
};
use crate::util::hash::hash_bytes;
use crate::util::sort::sort_by_key;
use crate::util::task_key::TaskKey;

/// The locks' names, which no fold takes, may have this fraction of the budget.
const LOCKS_DIVISOR: usize = 16;
/// The most places that an occurrence lists samples of.
const MAX_INSIDES: usize = 1024;

/// What the totals ask of the machine about intervals.
pub(crate) trait Surroundings {
    /// The symbol of the lock at `address`, if it has one.
    fn lock_symbol(&self, address: u64) -> Option<kprof_lock>;
    /// Gives `found` a task's samples in that time. False if some are no longer known.
    fn samples(
        &self,
        task: u64,
        during: RangeInclusive<u64>,
        found: &mut dyn FnMut(kprof_inside),
    ) -> bool;
}

impl Totals {
    /// The books in which intervals that ended on `cpu` are counted.
    fn interval_books(&mut self, cpu: u32) -> &mut kprof_books {
        match &mut self.timed_books {
            Some(books) => books,
            None => &mut self.books[cpu as usize],
        }
    }

    /// Counts intervals that no table has seen: those that were `dropped` as they began, and those
    /// whose end was `missed`.
    pub(crate) fn lose_intervals(&mut self, cpu: u32, dropped: u64, missed: u64) {
        let books = self.interval_books(cpu);
        books.taken += dropped + missed;
        books.lost += dropped + missed;
        books.missed += missed;
    }

    /// Empties a table that `cpu` filled, and gives the number of intervals that it saw.
    #[inline(never)]
    pub(crate) fn add_intervals(
        &mut self,
        cpu: u32,
        table: &mut TimedTable,
        bars: &Bars,
        around: &dyn Surroundings,
    ) -> u64 {
        let (tally, has_stacks) = (table.tally, table.has_stacks);
        let mut books = *self.interval_books(cpu);
        let before = books.taken;
        books.filtered += tally.filtered;
        books.lost += tally.lost;
        let (entries, singles, referents) = table.contents();
        self.begin_spill(&mut referents.tasks);
        for entry in entries {
            let count = entry.sums.count;
            self.fit_intervals();
            let Some(slice) = self.slice_number(entry.key.slice) else {
                books.filtered += count;
                self.note_expired(0, count);
                continue;
            };
            let (row, is_named) = self.interval_of(entry, referents, around);
            let Some(row) = self.squeeze_interval(kprof_interval { slice, ..row }) else {
                books.lost += count;
                continue;
            };
            let when = |given_up: bool| if given_up { count } else { 0 };
            books.recorded += count;
            books.without_stack += when(has_stacks && row.stack == 0);
            books.without_task += when(row.task == 0);
            books.without_name += when(!is_named);
        }
        for single in singles {
            let class = single.timed.key.class();
            if single.timed.sums.total_ns >= bars.of(class) {
                let occurrence = self.occurrence_of(single, referents, around);
                self.occurrences.add_slow(occurrence, class, bars);
            }
        }
        self.occurrences.expire(self.first_ns());
        books.taken = books.recorded + books.filtered + books.lost;
        books.interrupts += books.taken - before;
        *self.interval_books(cpu) = books;
        self.end_spill(&mut table.referents.tasks);
        table.clear();
        books.taken - before
    }

    /// Takes the singles of `table` for the oldest of `count` intervals that have not ended.
    #[inline(never)]
    pub(crate) fn set_unfinished(
        &mut self,
        count: u32,
        table: &mut TimedTable,
        around: &dyn Surroundings,
    ) {
        self.occurrences.forget_unfinished(count);
        let (_, singles, referents) = table.contents();
        self.begin_spill(&mut referents.tasks);
        for single in singles {
            let mut occurrence = self.occurrence_of(single, referents, around);
            occurrence.facts.flags |= KPROF_OCCURRENCE_UNFINISHED;
            self.occurrences.add_unfinished(occurrence);
        }
        table.discard();
    }

    /// An entry as a row, after a fold if that helps, and whether its location has kept its name.
    fn interval_of(
        &mut self,
        entry: &Timed,
        referents: &mut Referents,
        around: &dyn Surroundings,
    ) -> (kprof_interval, bool) {
        let row = self.describe(entry, referents, around);
        // If this fails, the budget has refused, as it has if a part of the row found no room.
        let _ = self.counts.intervals.reserve(1, &mut self.budget);
        if !self.make_room() {
            return row;
        }
        referents.tasks.forget_kept();
        referents.stacks.forget_kept();
        self.describe(entry, referents, around)
    }

    fn describe(
        &mut self,
        Timed { key, sums }: &Timed,
        referents: &mut Referents,
        around: &dyn Surroundings,
    ) -> (kprof_interval, bool) {
        let Referents {
            tasks,
            stacks,
            generated,
        } = referents;
        let (place, is_named) = self.key_of(0, key.location, key.detail, tasks, stacks, generated);
        let peer = TaskKey {
            comm: key.peer,
            ..TaskKey::NONE
        };
        let row = kprof_interval {
            location: place.location,
            count: sums.count,
            total_ns: sums.total_ns,
            max_ns: sums.max_ns,
            delayed: sums.delayed,
            delay_ns: sums.delay_ns,
            max_delay_ns: sums.max_delay_ns,
            stack: place.stack,
            task: place.task,
            waker_stack: self.stack_number(key.waker_stack as u16, stacks, generated),
            lock: self.lock_number(key.lock, around).unwrap_or(0),
            peer: peer.name(),
            bucket: key.bucket,
            kind: key.kind,
            slice: 0,
        };
        (row, is_named)
    }

    fn lock_number(&mut self, address: u64, around: &dyn Surroundings) -> Option<u32> {
        let lock = (address != 0).then(|| around.lock_symbol(address))??;
        let (locks, hash) = (&mut self.counts.locks, hash_bytes(&lock.symbol));
        let index = locks
            .find(hash, |known| known.symbol == lock.symbol)
            .or_else(|| {
                let has_room = size_of_val(&**locks) < self.budget.limit() / LOCKS_DIVISOR;
                has_room.then(|| locks.push(hash, lock, &mut self.budget).ok())?
            })?;
        Some(index as u32 + 1)
    }

    /// Adds a row, if need be without its stacks, and then without its task. Gives what was added.
    fn squeeze_interval(&mut self, row: kprof_interval) -> Option<kprof_interval> {
        let bare = kprof_interval {
            stack: 0,
            waker_stack: 0,
            peer: [0; 16],
            ..row
        };
        [row, bare, kprof_interval { task: 0, ..bare }]
            .into_iter()
            .find(|new| {
                let (key, labels) = interval_key(new);
                let (rows, hash) = (&mut self.counts.intervals, labels.hash(&key));
                if let Some(index) = rows.find(hash, |old| interval_key(old) == (key, labels)) {
                    absorb(&mut rows[index], new);
                    return true;
                }
                (new.stack == 0 || has_room_for_stacks(self.may_fold, &self.budget))
                    && rows.push(hash, *new, &mut self.budget).is_ok()
            })
    }

    fn occurrence_of(
        &mut self,
        single: &Single,
        referents: &mut Referents,
        around: &dyn Surroundings,
    ) -> Occurrence {
        let (interval, _) = self.interval_of(&single.timed, referents, around);
        let (mut samples, mut has_all) = (List::<kprof_inside>::new(), true);
        let during = single.start_ns..=single.start_ns.saturating_add(interval.total_ns);
        let is_known = around.samples(single.task, during, &mut |sample| {
            has_all &= samples.push(sample).is_ok()
        });
        sort_by_key(&mut samples, |sample| sample.location);
        let mut insides = List::new();
        for same in samples.chunk_by(|a, b| a.location == b.location) {
            let place = kprof_inside {
                weight: same.iter().map(|sample| sample.weight).sum(),
                ..same[0]
            };
            // A module that has gone has left the symbols of its samples behind.
            let _ = self
                .images
                .keep_symbols(Location(place.location), &mut self.budget);
            has_all &= insides.len() < MAX_INSIDES && insides.push(place).is_ok();
        }
        Occurrence {
            facts: kprof_occurrence {
                interval,
                start_ns: single.start_ns,
                insides: insides.len() as u32,
                flags: if is_known && has_all {
                    0
                } else {
                    KPROF_OCCURRENCE_PARTIAL
                },
            },
            insides,
            class: 0,
        }
    }
}
