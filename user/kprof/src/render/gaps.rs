// SPDX-License-Identifier: MIT OR Apache-2.0
//! Warnings about time that a profile should cover, and does not.

use crate::model::{Capture, Cut, Intrusion, Run};
use crate::util::{cpus, percent};

/// The least share of all CPUs' time, and of one CPU's, whose lack is worth a warning in itself.
const RUN_PERCENT: f64 = 1.0;
const CPU_PERCENT: f64 = 10.0;

const CAUSES: &str = "as when a counter is wiped or taken, or an interrupt is lost or late; what \
                      ran then is missing";

fn of(part_ns: u64, whole_ns: u64) -> String {
    let [part, whole] = [part_ns, whole_ns].map(|ns| ns as f64 / 1e9);
    let share = percent(part_ns, whole_ns);
    format!("{part:.3} of {whole:.3} s ({share:.1}%)")
}

pub(super) fn of_run(run: &Run) -> impl Iterator<Item = String> {
    let blind = is_blind(run).then(|| {
        let share = of(run.books.blind_ns, run.cpu_ns() as u64);
        format!("CPU time in which no sample could be taken: {share}, {CAUSES}")
    });
    let cut = run.cut.as_ref().map(|cut| cut_short(run, cut));
    blind.into_iter().chain(cut)
}

/// A fault that has a warning of its own gets its size from this one, however small.
fn is_blind(run: &Run) -> bool {
    let books = &run.books;
    let has_faults = books.disturbed > 0 || books.throttled > 0;
    books.blind_ns > 0
        && (has_faults || percent(books.blind_ns, run.cpu_ns() as u64) >= RUN_PERCENT)
}

/// Among many CPUs, the only busy one can be blind throughout without showing in the sum.
pub(super) fn of_cpus(capture: &Capture) -> Option<String> {
    let run = capture.run.as_ref().filter(|run| !is_blind(run))?;
    let blind = capture.cpus.iter();
    let blind = blind.filter(|cpu| percent(cpu.books.blind_ns, run.duration_ns) >= CPU_PERCENT);
    let longest = blind.clone().map(|cpu| cpu.books.blind_ns).max()?;
    Some(format!(
        "time in which no sample could be taken on CPU {}: up to {}, {CAUSES}",
        cpus::list(&Vec::from_iter(blind.map(|cpu| cpu.id))),
        of(longest, run.duration_ns)
    ))
}

fn cut_short(run: &Run, cut: &Cut) -> String {
    let deeds = cut.by.iter().map(|intrusion| match intrusion {
        Intrusion::Reset => "reset",
        Intrusion::Replace => "replaced",
        Intrusion::Stop => "stopped",
    });
    format!(
        "another command {} the run while it was being recorded, so {} are missing; record again \
         while nobody else uses kprof",
        Vec::from_iter(deeds).join(" or "),
        of(cut.missed_ns, run.duration_ns.saturating_add(cut.missed_ns))
    )
}
