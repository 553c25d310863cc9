// SPDX-License-Identifier: GPL-2.0

//! Where tasks leave the CPU, and for how long, through the scheduler's tracepoints.

use super::sleepers::Sleepers;
use super::HOOKED;
use crate::failure::{failure, Outcome};
use crate::plan::Plan;
use crate::sys::clock;
use crate::sys::cpu::Local;
use crate::sys::mem::{shared, NoMemory};
use crate::sys::sched::{self, Leaving, Probes, Scheduler};
use crate::sys::sync::Arc;
use crate::sys::task::Task;

/// The bytes of the totals' limit for each task that can be absent at once: 65,536 by default.
const TOTALS_PER_SLEEPER: usize = 1024;

pub(super) struct Absences(pub(super) Sleepers);

pub(super) fn start(plan: &Plan) -> Outcome<(Arc<Absences>, Probes<Absences>)> {
    if !sched::available() {
        return Err(failure!(Missing, "this kernel has no scheduler tracepoints (CONFIG_TRACEPOINTS); use the backtrace mode instead"));
    }
    let absences = shared(Absences(Sleepers::new(
        plan.totals_bytes / TOTALS_PER_SLEEPER,
    )?))?;
    let probes = Probes::new(absences.clone()).map_err(|_| NoMemory)?;
    Ok((absences, probes))
}

impl Scheduler for Absences {
    fn switch(&self, local: &Local, previous: Task<'_>, leaving: Leaving, next: Task<'_>) {
        let (began, now_ns) = (clock::ticks(), clock::monotonic_ns());
        // A task may come back on any CPU, even one that is not yet fully online.
        let absence = self.0.come_back(next.address(), now_ns);
        let Some(hooked) = HOOKED.get(local) else {
            return;
        };
        let record = |recorder: &mut crate::table::recorder::Recorder| {
            if hooked.covered && leaving != Leaving::ForGood && !previous.is_idle() {
                let kept = hooked.filter.keeps(previous);
                if !(kept
                    && self
                        .0
                        .leave(previous.address(), now_ns, leaving == Leaving::Runnable))
                {
                    recorder.skip(!kept);
                }
            }
            absence
                .is_some_and(|away| recorder.sleep(local, next, [away.asleep_ns, away.waiting_ns]))
        };
        // SAFETY: The slot holds this CPU's buffer, and in this mode nothing else records in it.
        unsafe { hooked.record(record) };
        hooked.meters.ticks.add(clock::ticks().wrapping_sub(began));
    }

    fn wake(&self, task: Task<'_>) {
        self.0.wake(task.address(), clock::monotonic_ns());
    }
}
