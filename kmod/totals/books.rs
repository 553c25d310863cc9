// SPDX-License-Identifier: GPL-2.0

//! The books: what was taken, and what became of it.

use super::Totals;
use crate::util::abi::{kprof_books, kprof_event_books};
use crate::util::math::add;
use crate::util::plain::Plain;

impl Totals {
    pub(super) fn books_of(&mut self, cpu: u32, event: u8) -> &mut kprof_books {
        match usize::from(event).checked_sub(1) {
            None => &mut self.books[cpu as usize],
            Some(other) => &mut self.other_books[other].books,
        }
    }

    /// Books samples that came where no table could count them.
    pub(crate) fn miss_samples(&mut self, cpu: u32, missed: u64) {
        let books = &mut self.books[cpu as usize];
        books.interrupts += missed;
        books.taken += missed;
        books.lost += missed;
        books.missed += missed;
    }

    /// Books work that was done for all CPUs on the one that has cost the most.
    pub(crate) fn add_cost(&mut self, ns: u64) {
        if let Some(books) = self.books.iter_mut().max_by_key(|books| books.cost_ns) {
            add(&mut books.cost_ns, ns);
        }
    }

    /// The books of all CPUs together.
    pub(crate) fn sum(&self) -> kprof_books {
        let mut sum = kprof_books::ZERO;
        macro_rules! sum {
            ($($field:ident),*) => {
                $(sum.$field = self.books.iter().fold(0, |n, books| books.$field.saturating_add(n));)*
            };
        }
        sum!(
            interrupts,
            taken,
            recorded,
            filtered,
            lost,
            without_stack,
            without_task,
            without_name
        );
        sum!(
            calls,
            calls_filtered,
            calls_lost,
            cost_ns,
            disturbed,
            throttled
        );
        sum!(unwind_fallbacks, unwind_checked, unwind_mismatches);
        sum!(guest, blind_ns, missed);
        let losses = &self.folding.losses;
        if self.has_sleeps {
            sum.unfinished = self.occurrences.unfinished;
            losses.of_intervals.add_to(&mut sum);
        } else {
            losses.of_samples.add_to(&mut sum);
        }
        sum
    }

    /// Whether any row can be of another event than the first.
    pub(crate) fn has_other_events(&self) -> bool {
        !self.other_books.is_empty()
    }

    /// The books of each event but the first.
    pub(crate) fn other_sums(&self) -> impl Iterator<Item = kprof_event_books> + '_ {
        let each = self
            .other_books
            .iter()
            .zip(&self.folding.losses.of_other_events);
        (1..).zip(each).map(|(event, (books, folded))| {
            let mut sum = kprof_event_books { event, ..*books };
            folded.add_to(&mut sum.books);
            sum
        })
    }

    /// The books of intervals, if they have their own.
    pub(crate) fn interval_sum(&self) -> Option<kprof_books> {
        let mut sum = **self.timed_books.as_ref()?;
        sum.unfinished = self.occurrences.unfinished;
        self.folding.losses.of_intervals.add_to(&mut sum);
        Some(sum)
    }
}
