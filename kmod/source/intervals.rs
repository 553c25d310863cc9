// SPDX-License-Identifier: GPL-2.0

//! What the handlers of all probes that time intervals share. A run has at most one such probe.

use super::hook::HookCpu;
use super::pending::{Open, Pending};
use crate::sys::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use crate::sys::clock::{self, Stopwatch};
use crate::sys::context::IrqsOff;
use crate::sys::cpu_local::PerCpuBox;
use crate::sys::mem::NoMemory;
use crate::sys::percpu::per_cpu_box;
use crate::sys::task::{Task, TaskMark};
use crate::sys::vmlinux::is_in_an_image;
use crate::table::timekeeper::{Interval, Origin, Timekeeper};
use crate::util::abi::{KPROF_KIND_IRQ, KPROF_KIND_RUNNABLE};
use crate::util::math::add;

per_cpu_box! {
    pub(super) struct ThisCpu(HookCpu<Timekeeper>);
}

pub(super) struct Intervals {
    pub(super) pending: Pending,
    pub(super) stopwatch: Stopwatch,
    /// When the run was last reset, by the stopwatch.
    pub(super) reset_at: AtomicU64,
    /// When it stopped, or 0. What is pending then stays so.
    pub(super) closed_at: AtomicU64,
    /// Ends that came where no table could count them, since the totals were last told.
    pub(super) missed: AtomicU64,
    /// Something has found no slot since the last search for stale ones.
    pub(super) is_full: AtomicBool,
}

impl Intervals {
    pub(super) fn new(slots: usize, stopwatch: Stopwatch) -> Result<Self, NoMemory> {
        Ok(Self {
            pending: Pending::new(slots)?,
            stopwatch,
            reset_at: AtomicU64::new(0),
            closed_at: AtomicU64::new(0),
            missed: AtomicU64::new(0),
            is_full: AtomicBool::new(false),
        })
    }

    /// An interval of the current task that begins now.
    pub(super) fn begun_now(&self) -> Open {
        Self::begun_at(self.stopwatch.now())
    }

    #[inline(always)]
    pub(super) fn begun_at(began: u64) -> Open {
        let TaskMark { address, tid } = TaskMark::current();
        Open {
            began,
            task: address,
            tid,
            ..Open::default()
        }
    }

    /// Keeps what has begun on this CPU, and gives its slot. With no room, it is counted as lost.
    pub(super) fn open(
        &self,
        irqs_off: &IrqsOff,
        cpu: &HookCpu<Timekeeper>,
        key: u64,
        open: &Open,
    ) -> Option<usize> {
        let index = self.pending.open(key, open);
        if index.is_none() {
            cpu.lane
                .write(irqs_off, |keeper| add(&mut keeper.table.tally.lost, 1));
            if !self.is_full.swap(true, Relaxed) {
                cpu.lane.request_drain();
            }
        }
        index
    }

    /// This CPU's tables, for an interval that is ending.
    ///
    /// A CPU has none on its way in or out, or while the machine sleeps. There `take` is to free the
    /// interval's slot, and say whether it had one.
    #[inline(always)]
    pub(super) fn cpu_for_end<'a>(
        &self,
        irqs_off: &'a IrqsOff,
        take: impl FnOnce() -> bool,
    ) -> Option<&'a HookCpu<Timekeeper>> {
        let cpu = ThisCpu::get(irqs_off);
        if cpu.is_none() && self.closed_at.load(Relaxed) == 0 && take() {
            self.missed.fetch_add(1, Relaxed);
        }
        cpu
    }

    /// What a slot stands for, if it lasts until `now`.
    pub(super) fn describe<'a>(&self, open: &Open, now: u64, origin: Origin<'a>) -> Interval<'a> {
        let mut interval = Interval {
            function: open.function,
            kind: open.kind,
            peer: open.peer,
            ..Interval::new(origin, self.stopwatch.ns_between(open.began, now))
        };
        match open.kind {
            ..KPROF_KIND_IRQ if is_in_an_image(open.note) => interval.lock = open.note,
            KPROF_KIND_IRQ..KPROF_KIND_RUNNABLE => interval.delay_ns = open.delay_ns(),
            _ => {}
        }
        interval
    }
}

/// Books the ticks since `began` as the run's cost.
pub(super) fn pay(irqs_off: &IrqsOff, began: u64) {
    if let Some(cpu) = ThisCpu::get(irqs_off) {
        cpu.lane
            .meters()
            .ticks
            .add(clock::ticks().wrapping_sub(began));
    }
}

impl HookCpu<Timekeeper> {
    /// Whether an interval that begins here and now is wanted.
    pub(super) fn wants_current(&self, irqs_off: &IrqsOff) -> bool {
        self.covered && self.keeps_current(irqs_off)
    }

    /// Counts an interval that was not wanted, unless that is for its CPU.
    pub(super) fn count_filtered(&self, irqs_off: &IrqsOff) {
        if self.covered {
            self.lane
                .write(irqs_off, |keeper| add(&mut keeper.table.tally.filtered, 1));
        }
    }

    /// Counts an interval, unless it is part of counting another.
    pub(super) fn record(&self, irqs_off: &IrqsOff, task: Task<'_>, interval: &Interval<'_>) {
        // Asking for a drain calls hooked functions, so it must wait until the write has ended.
        if self
            .lane
            .write(irqs_off, |keeper| keeper.record(irqs_off, task, interval))
            == Some(true)
        {
            self.lane.request_drain();
        }
    }
}
