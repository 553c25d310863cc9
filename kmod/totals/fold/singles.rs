// SPDX-License-Identifier: GPL-2.0

//! Occurrences as a fold sees them. They never merge, and are in no books.

use super::heat::Heat;
use super::lists::{Change, Details, Foldable, Losses, Rows};
use crate::sys::mem::NoMemory;
use crate::totals::list::Budget;
use crate::totals::occurrences::Occurrences;
use crate::util::abi::kprof_interval;

/// One keeps its stack for each so many bytes of the budget: by default, all of them.
const BUDGET_PER_WHOLE: usize = 16 << 10;

fn heat_of(interval: &kprof_interval) -> Heat {
    let ever = interval.heat();
    Heat { ever, lately: ever }
}

impl Rows for Occurrences {
    fn bytes_each(&self) -> usize {
        0
    }

    fn has_cpus(&self) -> bool {
        false
    }

    fn least_whole(&self, limit: usize) -> usize {
        limit / BUDGET_PER_WHOLE
    }

    fn each(&self, visit: &mut dyn FnMut(&Details, Heat)) {
        for interval in self.iter().map(|occurrence| &occurrence.facts.interval) {
            visit(&interval.details(), heat_of(interval));
        }
    }

    fn each_other_location(&self, visit: &mut dyn FnMut(u64)) {
        let insides = self.iter().flat_map(|occurrence| occurrence.insides.iter());
        insides.for_each(|inside| visit(inside.location));
    }

    fn merge(&mut self, change: Change<'_>, _: &mut Losses) {
        for interval in self
            .iter_mut()
            .map(|occurrence| &mut occurrence.facts.interval)
        {
            let mut details = interval.details();
            change(&mut details, heat_of(interval));
            interval.set_details(&details);
        }
    }

    fn finish(&mut self, _: bool, _: &mut Budget) -> Result<(), NoMemory> {
        Ok(())
    }
}
