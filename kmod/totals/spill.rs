// SPDX-License-Identifier: GPL-2.0

//! Emptying a CPU's table of samples into the totals.

use super::list::Budget;
use super::rows::{Counts, Key};
use super::Totals;
use crate::image::location::Location;
use crate::table::entries::Table;
use crate::table::entry::{Detail, Entry};
use crate::table::generated::Generated;
use crate::table::stacks::Stacks;
use crate::table::tasks::Tasks;
use crate::util::abi::{kprof_stack, KPROF_CONTEXT_USER};
use crate::util::hash::mix;
use crate::util::math::add;

/// Totals that do not fold keep three eighths of their budget for samples without a stack.
pub(super) fn has_room_for_stacks(may_fold: bool, budget: &Budget) -> bool {
    may_fold || budget.used() < budget.limit() / 8 * 5
}

impl Totals {
    /// Takes the paths of a table's cgroups, before any of its entries.
    pub(super) fn begin_spill(&mut self, tasks: &mut Tasks) {
        self.tasks.spills += 1;
        tasks.cgroups.hand_over(|id, path| {
            self.tasks.add_cgroup(id, path, &mut self.budget)
                || self.make_room() && self.tasks.add_cgroup(id, path, &mut self.budget)
        });
    }

    pub(super) fn end_spill(&self, tasks: &mut Tasks) {
        if self.renews_paths {
            tasks.cgroups.clear();
        }
    }

    /// Empties a table of samples that `cpu` filled.
    #[inline(never)]
    pub(crate) fn add_table(&mut self, cpu: u32, table: &mut Table) {
        let (has_stacks, in_user_mode, event) =
            (table.has_stacks, table.has_user_stacks, table.event);
        let is_due_a_stack = |at: Location| has_stacks && (in_user_mode || !at.is_user());
        let mut books = *self.books_of(cpu, event);
        books.interrupts += table.tally.interrupts;
        books.taken += table.tally.taken;
        books.filtered += table.tally.filtered;
        books.guest += table.tally.guest;
        books.lost += table.tally.lost;
        books.unwind_fallbacks += table.tally.unwind_fallbacks;
        books.unwind_checked += table.tally.unwind_checked;
        books.unwind_mismatches += table.tally.unwind_mismatches;
        self.begin_spill(&mut table.tasks);
        table.take_entries(|index, entry, tasks, stacks, generated| {
            let (key, is_named) =
                self.key_of(cpu, entry.location, entry.detail, tasks, stacks, generated);
            let key = Key { event, ..key };
            let lacks_stack = key.stack == 0 && is_due_a_stack(entry.location);
            let is_whole = is_named && key.task != 0 && !lacks_stack;
            if let Some(row) = is_whole.then(|| self.add_entry(&key, entry)).flatten() {
                self.timeline.note_entry(index, Some(row));
                return add(&mut books.recorded, entry.sums[0]);
            }
            let weight = entry.sums[0];
            let added = self.squeeze_in(cpu, event, entry, tasks, stacks, generated);
            self.timeline.note_entry(index, added.map(|(row, _)| row));
            let Some((row, is_named)) = added else {
                return add(&mut books.lost, weight);
            };
            let key = Key::of(&self.counts.rows[row]);
            let when = |given_up: bool| if given_up { weight } else { 0 };
            add(&mut books.recorded, weight);
            books.without_stack += when(key.stack == 0 && is_due_a_stack(entry.location));
            books.without_task += when(key.task == 0);
            books.without_name += when(!is_named);
        });
        *self.books_of(cpu, event) = books;
        self.add_log(&table.log);
        table.clear();
        self.end_spill(&mut table.tasks);
    }

    /// An entry's key, without what finds no room, and whether its location has kept its name.
    #[inline(always)]
    pub(super) fn key_of(
        &mut self,
        cpu: u32,
        location: Location,
        detail: Detail,
        tasks: &mut Tasks,
        stacks: &mut Stacks,
        generated: &Generated,
    ) -> (Key, bool) {
        let task = tasks.get(detail.task()).map_or(0, |slot| {
            if slot.kept == 0 {
                slot.kept = self.tasks.number_of(slot, &mut self.budget);
            }
            slot.kept
        });
        let named = self.images.keep(location, generated, &mut self.budget);
        let key = Key {
            location: named.unwrap_or(Location::unknown(0)).0,
            stack: self.stack_number(detail.stack(), stacks, generated),
            task,
            cpu: cpu as u16,
            context: if location.is_user() {
                KPROF_CONTEXT_USER
            } else {
                detail.context()
            } as u8,
            event: 0,
        };
        (key, named.is_ok())
    }

    /// The number in the totals of one of a table's stacks; 0 if there is no room.
    #[inline(always)]
    pub(super) fn stack_number(
        &mut self,
        number: u16,
        stacks: &mut Stacks,
        generated: &Generated,
    ) -> u32 {
        stacks.get(number).map_or(0, |(frames, end, kept)| {
            if *kept == 0 {
                *kept = self.stack(frames, end, generated).unwrap_or(0);
            }
            *kept
        })
    }

    /// Adds an entry that lacks a detail or has found no room, after a fold if that helps. Gives
    /// the index of the row that has taken it, and whether its location has kept its name.
    #[cold]
    #[inline(never)]
    fn squeeze_in(
        &mut self,
        cpu: u32,
        event: u8,
        entry: &Entry,
        tasks: &mut Tasks,
        stacks: &mut Stacks,
        generated: &Generated,
    ) -> Option<(usize, bool)> {
        // This is the first try if it was the entry's table that had no room for the detail.
        let (mut key, mut is_named) =
            self.key_of(cpu, entry.location, entry.detail, tasks, stacks, generated);
        key.event = event;
        if !self.budget.has_refused() {
            if let Some(row) = self.add_entry(&key, entry) {
                return Some((row, is_named));
            }
        }
        if self.make_room() {
            tasks.forget_kept();
            stacks.forget_kept();
            (key, is_named) =
                self.key_of(cpu, entry.location, entry.detail, tasks, stacks, generated);
            key.event = event;
        }
        let whole = self.add_entry(&key, entry);
        Some((whole.or_else(|| self.add_with_less(key, entry))?, is_named))
    }

    /// Gives up the entry's thread, its stack, both, and then its task, until it fits.
    #[cold]
    fn add_with_less(&mut self, key: Key, entry: &Entry) -> Option<usize> {
        let process = self.tasks.process_of(key.task, &mut self.budget);
        let choices = [
            (key.stack, process),
            (0, Some(key.task)),
            (0, process),
            (0, Some(0)),
        ];
        choices.into_iter().find_map(|(stack, task)| {
            let less = Key {
                stack,
                task: task?,
                ..key
            };
            self.add_entry(&less, entry)
        })
    }

    /// Gives the index of its row.
    #[inline(always)]
    fn add_entry(&mut self, key: &Key, entry: &Entry) -> Option<usize> {
        let (rows, hash) = (&mut self.counts.rows, key.hash());
        let index = rows.find(hash, |old| Key::of(old) == *key).or_else(|| {
            let may_grow = key.stack == 0 || has_room_for_stacks(self.may_fold, &self.budget);
            may_grow.then(|| rows.push(hash, key.row(), &mut self.budget).ok())?
        })?;
        let row = &mut rows[index];
        add(&mut row.weight, entry.sums[0]);
        add(&mut row.interrupts, entry.sums[1]);
        Some(index)
    }

    #[inline(never)]
    fn stack(&mut self, local: &[Location], end: u8, generated: &Generated) -> Option<u32> {
        let frames = self.scratch.get_mut(..local.len())?;
        let mut hash = end.into();
        for (frame, &location) in frames.iter_mut().zip(local) {
            *frame = self
                .images
                .keep(location, generated, &mut self.budget)
                .ok()?
                .0;
            hash = mix(hash, *frame);
        }
        let Counts {
            stacks,
            frames: all,
            ..
        } = &mut self.counts;
        let same = |old: &kprof_stack| {
            old.end == end && all[old.first_frame as usize..][..old.depth.into()] == *frames
        };
        if let Some(index) = stacks.find(hash, same) {
            return Some(index as u32 + 1);
        }
        has_room_for_stacks(self.may_fold, &self.budget).then_some(())?;
        self.budget.reserve(all, frames.len()).ok()?;
        let new = kprof_stack {
            first_frame: all.len() as u32,
            depth: frames.len() as u16,
            end,
            reserved: 0,
        };
        let index = stacks.push(hash, new, &mut self.budget).ok()?;
        all.extend(frames).ok()?;
        Some(index as u32 + 1)
    }
}
