// SPDX-License-Identifier: MIT OR Apache-2.0
//! What a reader of timed intervals must know: what has not ended, and what may mislead.

use crate::model::{Metric, Row, Run, Timed};
use crate::query::{Profile, Selection, Which, occurrences};
use crate::util::percent;
use crate::util::text::duration;
use rustc_hash::FxHashSet;

/// The ends that were not seen.
pub(super) fn missed(run: &Run) -> Option<String> {
    let (books, what) = (run.timed_books()?, run.settings.mode.timed()?.words());
    (books.missed > 0).then(|| {
        format!(
            "{what} whose end was not seen, and that are not timed: {} of {}; their task exited \
             inside them, or the machine slept, or a CPU came or went",
            books.missed, books.taken
        )
    })
}

/// What is still under way. Of tasks off the CPU, only one that cannot be interrupted is news.
pub(super) fn unfinished(selection: &Selection) -> Option<String> {
    /// Some things are under way at any moment. A task that is stuck has been so for longer.
    const NEWS_NS: u64 = 100_000_000;
    let (profile, run) = (selection.profile, selection.profile.capture.run.as_ref()?);
    let (books, what) = (run.timed_books()?, run.settings.mode.timed()?.words());
    let mut all = occurrences(selection, Which::Slowest).into_iter();
    let (site, row, _) = all.find(|(.., moment)| moment.is_unfinished)?;
    let age_ns = row.values[Metric::TotalNs];
    (age_ns >= NEWS_NS).then(|| {
        format!(
            "{} has been in {} for {}, and is not in the figures; {what} that have not ended: {}, \
             of which `kprof report --unfinished` lists the oldest",
            profile.process_label(row.task),
            profile.frame_name(site),
            duration(age_ns),
            books.unfinished
        )
    })
}

/// A timed call pays for the timing of those inside it.
pub(super) fn nested_cost(selection: &Selection) -> Option<String> {
    const LEAST_PERCENT: f64 = 10.0;
    let (profile, capture) = (selection.profile, selection.profile.capture);
    let run = capture
        .run
        .as_ref()
        .filter(|run| run.settings.times(Timed::Calls))?;
    let table = capture.table(Metric::Intervals)?;
    // The run's cost then includes its samples, but its stacks tell what was inside what.
    if run.settings.takes_samples() {
        return (nested_ns(profile, table.rows()) > 0).then(|| {
            "a function's time includes walking the stack of each timed call inside it; time it \
             alone"
                .into()
        });
    }
    let mut functions = table.rows().map(|row| profile.leaf(&row));
    let first = functions.next()?;
    let (cost_ns, total_ns) = (run.books.cost_ns, table.sum(Metric::TotalNs));
    (functions.any(|other| other != first) && percent(cost_ns, total_ns) >= LEAST_PERCENT).then(|| {
        format!(
            "timing cost {}, beside {} that was timed; if one of these functions calls another, \
             its time includes that cost, so time it alone",
            duration(cost_ns),
            duration(total_ns)
        )
    })
}

/// An interval's time includes that of those inside it, and views of stacks add both up.
pub(super) fn nested_time(selection: &Selection) -> Option<String> {
    let (profile, part) = (selection.profile, selection.first());
    profile
        .capture
        .timed()
        .filter(|timed| timed.is_of_functions() && part.table.measures(Metric::Intervals))?;
    let nested_ns = nested_ns(profile, part.rows());
    (nested_ns > 0).then(|| {
        format!(
            "{} of {} was inside another timed function; trees, callers and exports count it under \
             both, and the plain list has each function's true time",
            duration(nested_ns),
            duration(part.sum()[Metric::TotalNs])
        )
    })
}

/// The time of the intervals whose stacks hold a timed function.
fn nested_ns(profile: &Profile, rows: impl Iterator<Item = Row>) -> u64 {
    let rows = Vec::from_iter(rows);
    let timed = FxHashSet::from_iter(rows.iter().map(|row| profile.leaf(row)));
    let is_nested = |row: &&Row| profile.callers(row.stack).any(|id| timed.contains(&id));
    let nested = rows.iter().filter(is_nested);
    nested.map(|row| row.values[Metric::TotalNs]).sum()
}
