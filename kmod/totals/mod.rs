// SPDX-License-Identifier: GPL-2.0

//! A run's counts, added up from the CPUs' tables in bounded memory.
//!
//! When the budget is spent, `fold` makes room. If the kernel has no memory, a sample joins a row
//! with less detail, and is lost only if there is none.

mod arcs;
pub(crate) mod axis;
mod books;
pub(crate) mod fold;
pub(crate) mod images;
pub(crate) mod intervals;
pub(crate) mod list;
pub(crate) mod module;
pub(crate) mod occurrences;
pub(crate) mod rows;
mod spill;
pub(crate) mod tasks;
mod time;
pub(crate) mod timeline;

use crate::plan::flags::Flag;
use crate::plan::Plan;
use crate::sys::mem::{boxed, List, NoMemory};
use crate::sys::prelude::KBox;
use crate::util::abi::{kprof_books, kprof_event_books, KPROF_MAX_DEPTH};
use crate::util::plain::Plain;
use axis::Axis;
use fold::{Effort, Folding, Parts};
use images::Images;
use list::Budget;
use occurrences::Occurrences;
use rows::Counts;
use tasks::TaskList;
use timeline::Timeline;

/// From the start there is room for a row for each so many bytes of the budget, up to a limit.
const BUDGET_PER_FIRST_ROW: usize = 4096;
const MAX_FIRST_ROWS: usize = 16384;

pub(crate) struct Totals {
    pub(crate) counts: Counts,
    pub(crate) tasks: TaskList,
    pub(crate) images: Images,
    /// By CPU id. Their samples are the first event's.
    pub(crate) books: List<kprof_books>,
    /// Those of the run's other events.
    other_books: List<kprof_event_books>,
    /// Those of intervals, unless there are none, or they are sleeps and so in the others.
    timed_books: Option<KBox<kprof_books>>,
    pub(crate) occurrences: Occurrences,
    pub(crate) has_sleeps: bool,
    pub(crate) axis: Option<KBox<Axis>>,
    pub(crate) timeline: Timeline,
    /// By CLOCK_MONOTONIC, the run's start or its last reset; 0 until it has run since.
    pub(crate) epoch_ns: u64,
    /// The rows of intervals that the last widening for their sake has left.
    fitted_intervals: usize,
    /// The rows of intervals that have expired since the last sweep.
    expired_rows: usize,
    pub(crate) folding: KBox<Folding>,
    may_fold: bool,
    /// Whether the tables that are being emptied must forget which paths they have handed over.
    renews_paths: bool,
    /// Room for one stack.
    scratch: List<u64>,
    budget: Budget,
    /// How many rows of samples there is room for from the start.
    first_rows: usize,
}

impl Totals {
    #[inline(never)]
    pub(crate) fn new(plan: &Plan, cpu_ids: u32) -> Result<Self, NoMemory> {
        let mut totals = Self {
            counts: Counts::new(),
            tasks: TaskList::new(),
            images: Images::new()?,
            books: List::filled(cpu_ids as usize, Plain::ZERO)?,
            other_books: List::filled(plan.events.len() - 1, Plain::ZERO)?,
            timed_books: (plan.uses.intervals && !plan.uses.sleeps)
                .then(|| boxed(Plain::ZERO))
                .transpose()?,
            occurrences: Occurrences::new(),
            has_sleeps: plan.uses.sleeps,
            axis: plan.slicing.map(Axis::boxed).transpose()?,
            timeline: match plan.slicing {
                Some(_) if plan.uses.sampling => Timeline::new(plan.totals_bytes)?,
                _ => Timeline::none(),
            },
            epoch_ns: 0,
            fitted_intervals: 0,
            expired_rows: 0,
            folding: boxed(Folding::new(cpu_ids)?)?,
            may_fold: plan.has(Flag::Fold),
            renews_paths: false,
            scratch: List::filled(KPROF_MAX_DEPTH as usize, 0)?,
            budget: Budget::new(plan.totals_bytes),
            first_rows: if plan.uses.sampling {
                (plan.totals_bytes / BUDGET_PER_FIRST_ROW).min(MAX_FIRST_ROWS)
            } else {
                0
            },
        };
        totals.fit_tables(plan)?;
        totals.reset();
        Ok(totals)
    }

    /// Makes it fit for the CPUs' tables under `plan`, which a resumed run may have changed.
    pub(crate) fn fit_tables(&mut self, plan: &Plan) -> Result<(), NoMemory> {
        self.timeline.fit_tables(plan.table_bytes)
    }

    pub(crate) fn reset(&mut self) {
        self.counts = Counts::new();
        self.images.reset();
        self.books.fill(Plain::ZERO);
        self.other_books.fill(Plain::ZERO);
        self.timed_books
            .iter_mut()
            .for_each(|books| **books = Plain::ZERO);
        self.occurrences = Occurrences::new();
        self.budget = Budget::new(self.budget.limit());
        self.tasks = TaskList::new();
        self.folding.reset();
        self.axis.iter_mut().for_each(|axis| axis.reset());
        self.timeline.clear();
        (self.fitted_intervals, self.expired_rows) = (0, 0);
        if self.first_rows != 0 {
            // Growing is the dearest part of a spill, and would happen while the workload runs.
            // Without the memory now, the list grows then after all.
            let _ = self.counts.rows.reserve(self.first_rows, &mut self.budget);
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.budget.used() + self.timeline.bytes()
    }

    /// Folds, if something has not fitted the budget. True if every index may have changed.
    #[cold]
    fn make_room(&mut self) -> bool {
        let effort = match &self.axis {
            Some(axis) if axis.expires() => Effort::SweepFirst,
            _ => Effort::Fold,
        };
        self.may_fold && self.budget.take_refusal() && self.fold(effort)
    }

    #[inline(never)]
    fn fold(&mut self, effort: Effort) -> bool {
        let cpus = self
            .books
            .iter()
            .filter(|books| books.taken != 0 || books.calls != 0 || books.cost_ns != 0);
        // Each event's table is a spill.
        let cpus = (cpus.count().max(1) * (1 + self.other_books.len())) as u64;
        let parts = Parts {
            counts: &mut self.counts,
            timeline: &mut self.timeline,
            occurrences: &mut self.occurrences,
            tasks: &mut self.tasks,
            images: &mut self.images,
            budget: &mut self.budget,
        };
        self.folding.fold(parts, cpus, effort)
    }

    /// Tables remember which cgroups' paths they have handed over. If a fold has dropped some, this
    /// has them all forget, by calling `drain_all` for each of a CPU's two tables.
    pub(crate) fn renew_paths(&mut self, mut drain_all: impl FnMut(&mut Self)) {
        if core::mem::take(&mut self.tasks.has_dropped_paths) {
            self.renews_paths = true;
            drain_all(self);
            drain_all(self);
            self.renews_paths = false;
        }
    }
}
