// SPDX-License-Identifier: GPL-2.0

//! Giving each CPU the watch through which its samples reach a run's intervals.

use super::irqs_off::Sections;
use crate::plan::scope::CpuSet;
use crate::plan::Plan;
use crate::sys::mem::{shared, List, NoMemory};
use crate::sys::recall::Recall;
use crate::sys::sync::Arc;
use crate::sys::{clock, cpu};
use crate::table::trail::Trail;
use crate::table::watch::{Section, Watch};

/// By CPU id. It is empty unless the run both samples and times.
pub(crate) fn for_run(plan: &Plan, cpus: &[u64]) -> Result<List<Option<Arc<Watch>>>, NoMemory> {
    let mut watches = List::new();
    for cpu in (0..cpu::ids()).filter(|_| plan.uses.sampling && plan.uses.intervals) {
        let watch = CpuSet(cpus).covers(cpu).then(|| watch(plan));
        watches.push(watch.transpose()?)?;
    }
    Ok(watches)
}

#[inline(never)]
fn watch(plan: &Plan) -> Result<Arc<Watch>, NoMemory> {
    let section = plan
        .uses
        .sections
        .then(|| Recall::new::<Sections>(Section::new(clock::ticks_to_ns(plan.period))));
    shared(Watch {
        section: section.transpose()?,
        trail: Trail::new()?,
    })
}
