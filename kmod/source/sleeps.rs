// SPDX-License-Identifier: GPL-2.0

//! The probe that finds where tasks leave the CPU, and for how long, by the scheduler's
//! tracepoints.

use super::cpus::EachCpu;
use super::environment::Environment;
use super::hook::{Hook, HookCpu};
use super::probe::{Probe, ProbeKind, Started};
use super::sleepers::Sleepers;
use super::tables::Recorded;
use crate::failure::{failure, Outcome};
use crate::plan::Uses;
use crate::sys::atomic::AtomicU64;
use crate::sys::clock;
use crate::sys::context::IrqsOff;
use crate::sys::cpu_local::PerCpuBox;
use crate::sys::mem::{boxed, shared, NoMemory};
use crate::sys::percpu::per_cpu_box;
use crate::sys::prelude::*;
use crate::sys::sched::{self, Leaving, NextTask, SchedTracepoints, Scheduler};
use crate::sys::sync::Arc;
use crate::sys::task::Task;
use crate::table::recorder::Recorder;
use crate::util::abi::{kprof_config, kprof_sleep};

pub(super) const SLEEPS: ProbeKind = ProbeKind {
    uses: Uses {
        stacks: true,
        ..Uses::NOTHING
    },
    prepare,
};

/// The bytes of the totals' limit for each task that can be absent at once: 65,536 by default.
const TOTALS_PER_SLEEPER: usize = 1024;

per_cpu_box! {
    struct ThisCpu(HookCpu<Recorder>);
}

/// It has its tracepoints once it has started.
struct Sleeps(Option<SchedTracepoints<Sleepers>>);

fn prepare(_: &kprof_config) -> Outcome<KBox<dyn Probe>> {
    if !sched::available() {
        return Err(failure!(Missing, "this kernel has no scheduler tracepoints (CONFIG_TRACEPOINTS); use the backtrace mode instead"));
    }
    let probe = boxed(Sleeps(None))?;
    Ok(probe)
}

impl Probe for Sleeps {
    fn start(&mut self, run: &Arc<Environment>) -> Outcome<Started> {
        let tables = Recorded::<kprof_sleep>::new(true);
        let cpus = EachCpu::start(Hook::<ThisCpu>::EVERY_CPU, tables, run)?;
        let sleepers = shared(Sleepers::new(run.plan.totals_bytes / TOTALS_PER_SLEEPER)?)?;
        self.0 = Some(SchedTracepoints::new(sleepers).map_err(|_| NoMemory)?);
        Ok(Started {
            cpus,
            event_ticks: shared(AtomicU64::new(0))?,
            sampling: None,
        })
    }

    /// Absences that are under way count from now.
    fn reset(&self) {
        if let Some(tracepoints) = &self.0 {
            tracepoints.target().restart(clock::monotonic_ns());
        }
    }
}

// SAFETY: Both only use atomics and this CPU's table, and queue an irq_work.
unsafe impl Scheduler for Sleepers {
    fn switch(&self, irqs_off: &IrqsOff, previous: Task<'_>, leaving: Leaving, next: NextTask<'_>) {
        let (began, now_ns) = (clock::ticks(), clock::monotonic_ns());
        // A task may come back on any CPU, even one that is not yet fully online.
        let absence = self.come_back(next.task().address(), now_ns);
        let Some(cpu) = ThisCpu::get(irqs_off) else {
            return;
        };
        let crowded = cpu.lane.write(irqs_off, |recorder| {
            if cpu.covered && leaving != Leaving::ForGood && !previous.is_idle() {
                if !cpu.keeps_current(irqs_off) {
                    recorder.count_filtered();
                } else if !self.leave(previous.address(), now_ns, leaving == Leaving::Runnable) {
                    recorder.count_lost();
                }
            }
            absence.is_some_and(|away| {
                recorder.sleep(irqs_off, next, [away.asleep_ns, away.waiting_ns])
            })
        });
        if crowded == Some(true) {
            cpu.lane.request_drain();
        }
        cpu.lane
            .meters()
            .ticks
            .add(clock::ticks().wrapping_sub(began));
    }

    fn wakeup(&self, task: Task<'_>) {
        self.wake(task.address(), clock::monotonic_ns());
    }
}
