// SPDX-License-Identifier: GPL-2.0

//! Making room in full totals, by folding old and cold detail away.
//!
//! Tasks that are no longer sampled are merged by name. Then cold rows give up what `steps` lists,
//! until half of the budget is free. Rows that have become alike are added up, so no count is lost.
//! All of it is done in place, and changes every index.

mod census;
mod heat;
mod lists;
mod singles;
mod steps;
mod symbols;
mod tasks;

use super::images::Images;
use super::list::Budget;
use super::occurrences::Occurrences;
use super::rows::Counts;
use super::tasks::TaskList;
use crate::sys::mem::{List, NoMemory};
use census::Contents;
pub(crate) use lists::FOLDED_CPU;
use lists::{Heated, Losses, Shortfall};
use steps::Fold;

/// A task is still being sampled if it was seen in this last fraction of the spills since the last
/// fold, or in the last round of all CPUs.
const LATEST_SPILLS_DIVISOR: u64 = 4;

/// What lasts from one fold to the next. Times are counted in spills.
pub(crate) struct Folding {
    /// How many there have been, even before a reset.
    pub(crate) folds: u64,
    pub(crate) losses: Losses,
    /// See [`Heated`]; for the rows, the arcs and the intervals.
    old_heat: [List<u64>; 3],
    folded_at: u64,
    cooled_at: u64,
    /// After the kernel has had no memory for a fold, the next spill is soon enough to try again.
    failed_at: Option<u64>,
}

impl Folding {
    pub(crate) fn new(cpu_ids: u32) -> Result<Self, NoMemory> {
        Ok(Self {
            folds: 0,
            losses: Losses {
                of_samples: Shortfall::default(),
                of_intervals: Shortfall::default(),
                cpus: List::filled(cpu_ids as usize, [0; 2])?,
            },
            old_heat: [const { List::new() }; 3],
            folded_at: 0,
            cooled_at: 0,
            failed_at: None,
        })
    }

    pub(crate) fn reset(&mut self) {
        (self.losses.of_samples, self.losses.of_intervals) = Default::default();
        self.losses.cpus.fill([0; 2]);
        self.old_heat = [const { List::new() }; 3];
        (self.folded_at, self.cooled_at, self.failed_at) = (0, 0, None);
    }

    /// Folds the totals of a run in which `cpus` take part. False if that has changed nothing.
    pub(crate) fn fold(
        &mut self,
        counts: &mut Counts,
        occurrences: &mut Occurrences,
        tasks: &mut TaskList,
        images: &mut Images,
        budget: &mut Budget,
        cpus: u64,
    ) -> bool {
        let (folds, now) = (self.folds, tasks.spills);
        if self.failed_at != Some(now) {
            let result = self.try_fold(counts, occurrences, tasks, images, budget, cpus);
            self.failed_at = result.is_err().then_some(now);
        }
        self.folds != folds
    }

    #[inline(never)]
    fn try_fold(
        &mut self,
        counts: &mut Counts,
        occurrences: &mut Occurrences,
        tasks: &mut TaskList,
        images: &mut Images,
        budget: &mut Budget,
        cpus: u64,
    ) -> Result<(), NoMemory> {
        let now = tasks.spills;
        let [of_rows, of_arcs, of_intervals] = &mut self.old_heat;
        let mut contents = Contents {
            lists: [
                &mut Heated::new(&mut counts.rows, of_rows)?,
                &mut Heated::new(&mut counts.arcs, of_arcs)?,
                &mut Heated::new(&mut counts.intervals, of_intervals)?,
                occurrences,
            ],
            stacks: &mut counts.stacks,
            frames: &mut counts.frames,
            tasks,
            images,
            losses: &mut self.losses,
        };
        let latest = cpus.max((now - self.folded_at) / LATEST_SPILLS_DIVISOR);
        Fold::new(&contents, budget.limit(), now.saturating_sub(latest))?.run(&mut contents);
        (self.folds, self.folded_at) = (self.folds + 1, now);

        // Small totals fold many times while the CPUs' tables are emptied once. What came first in
        // that is no older than the rest, so it must not cool meanwhile.
        let cool = now - self.cooled_at >= cpus;
        if cool {
            self.cooled_at = now;
        }
        contents.shrink(cool, budget)
    }
}
