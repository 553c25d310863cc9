// SPDX-License-Identifier: GPL-2.0

//! What the three sources of samples have in common, and which of them a run gets.

use super::buffers::{CpuBuffer, Meters};
use super::direct::Direct;
use super::pace::{Limits, Pace, WINDOW};
use super::perf;
use crate::failure::{failure, Cause, Failure, Outcome, Text};
use crate::plan::Plan;
use crate::pmu::counter::MAX_INTERVAL;
use crate::pmu::event::Event;
use crate::pmu::model::{core_type, Pmu};
use crate::sys::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use crate::sys::cpu::{HotplugThread, Local};
use crate::sys::sync::Arc;
use crate::sys::{self, clock};
use crate::util::abi::{
    KPROF_EVENT_RAW, KPROF_MAX_BUDGET, KPROF_SOURCE_DIRECT, KPROF_SOURCE_SHARED, KPROF_SOURCE_TIMER,
};
use crate::util::sort::sort_by_key;

/// Calibration: the period, the number of samples, and how long to wait for the first and for all.
const TRIAL_PERIOD: u64 = 100_000;
const TRIAL_SAMPLES: usize = 9;
const TRIAL_FIRST_MILLIS: u64 = 2000;
const TRIAL_ALL_MILLIS: u64 = 50;

enum Engine {
    Direct(Direct),
    Shared,
    Timer,
}

pub(super) struct Sampler {
    engine: Engine,
    plan: Plan,
    pmu: Pmu,
    /// The TSC ticks of an interrupt's entry and exit; 0 until measured.
    entry_ticks: AtomicU64,
    /// The kind of core that a raw event was first started on.
    core_type: AtomicU32,
}

impl Sampler {
    /// `source` is not `auto`.
    pub(super) fn new(source: u32, plan: &Plan, pmu: &Pmu) -> Outcome<Self> {
        let engine = match source {
            KPROF_SOURCE_TIMER => Engine::Timer,
            KPROF_SOURCE_SHARED => Engine::Shared,
            _ if pmu.counters > 0 && !plan.event.exists_on(pmu) => {
                return Err(failure!(
                    Missing,
                    "this CPU's counters cannot count cycles; choose another event"
                ));
            }
            _ => Engine::Direct(Direct::new(pmu)?),
        };
        Ok(Self {
            engine,
            plan: *plan,
            pmu: *pmu,
            entry_ticks: AtomicU64::new(0),
            core_type: AtomicU32::new(0),
        })
    }

    pub(super) fn entry_ticks(&self) -> u64 {
        self.entry_ticks.load(Relaxed)
    }

    pub(super) fn start(&self, thread: &mut HotplugThread, buffer: &Arc<CpuBuffer>) -> Outcome {
        if self.plan.event.kind == KPROF_EVENT_RAW {
            let here = core_type(thread.local());
            if self
                .core_type
                .compare_exchange(0, here, Relaxed, Relaxed)
                .is_err_and(|first| first != here)
            {
                return Err(failure!(Invalid, "a raw event means different things on this processor's two kinds of core; choose CPUs of one kind, with -C"));
            }
        }
        if self.entry_ticks() == 0 {
            self.entry_ticks
                .store(self.calibrate(thread, buffer)?.max(1), Relaxed);
        }
        self.arm(
            thread,
            buffer,
            &self.plan.event,
            self.plan.period,
            self.plan.budget_percent,
            WINDOW,
        )
    }

    fn arm(
        &self,
        thread: &mut HotplugThread,
        buffer: &Arc<CpuBuffer>,
        event: &Event,
        period: u64,
        budget_percent: u64,
        window: u64,
    ) -> Outcome {
        let direct = matches!(self.engine, Engine::Direct(_));
        let limits = Limits {
            period,
            max_interval: MAX_INTERVAL,
            period_ticks: if event.is_cycles() { period } else { 0 },
            budget_percent,
            window,
            entry_ticks: self.entry_ticks(),
            min_gap_ticks: if direct {
                0
            } else {
                u64::from(clock::tsc_khz()) * 1000 / perf::MAX_RATE_HZ
            },
        };
        let pace = Pace::new(limits, sys::random(), clock::ticks());
        match &self.engine {
            Engine::Direct(direct) => direct.arm(thread, buffer.clone(), event, pace),
            Engine::Shared => perf::arm(thread, buffer.clone(), event, false, pace),
            Engine::Timer => perf::arm(thread, buffer.clone(), event, true, pace),
        }
    }

    pub(super) fn stop(&self, thread: &mut HotplugThread) {
        match &self.engine {
            Engine::Direct(direct) => direct.disarm(thread),
            Engine::Shared | Engine::Timer => perf::disarm(thread),
        }
    }

    /// Whether there is anything for [`Self::inspect`] to do.
    pub(super) fn needs_inspection(&self) -> bool {
        matches!(self.engine, Engine::Direct(_))
    }

    pub(super) fn inspect(&self, local: &Local) {
        if let Engine::Direct(direct) = &self.engine {
            direct.inspect(local);
        }
    }

    /// Measures what a sample costs outside the handler, and proves that samples come at all.
    ///
    /// This spins on the TSC while a few samples are taken. Each shows as a gap, of which the
    /// handler's own meter explains a part. The caller discards the samples.
    fn calibrate(&self, thread: &mut HotplugThread, buffer: &Arc<CpuBuffer>) -> Outcome<u64> {
        let cycles = Event::kernel_cycles(&self.pmu);
        let event = if self.plan.event.is_cycles() || cycles.exists_on(&self.pmu) {
            cycles
        } else {
            self.plan.event
        };
        self.arm(
            thread,
            buffer,
            &event,
            TRIAL_PERIOD,
            KPROF_MAX_BUDGET.into(),
            1,
        )?;

        let (mut gaps, mut count) = ([0; TRIAL_SAMPLES], 0);
        let (meter, khz) = (&buffer.meters.ticks, u64::from(clock::tsc_khz()));
        let began = clock::ticks();
        let (mut before, mut metered) = (began, meter.get());
        let patience = |count| {
            khz * if count == 0 {
                TRIAL_FIRST_MILLIS
            } else {
                TRIAL_ALL_MILLIS
            }
        };
        while count < TRIAL_SAMPLES && before.wrapping_sub(began) < patience(count) {
            let (now, spent) = (clock::ticks(), meter.get());
            if spent != metered {
                gaps[count] = clock::ticks()
                    .wrapping_sub(before)
                    .saturating_sub(spent.wrapping_sub(metered));
                (count, metered) = (count + 1, spent);
            }
            before = now;
        }
        self.stop(thread);

        sort_by_key(&mut gaps[..count], |&gap| gap);
        let silent = || {
            failure!(Broken, "the counter's interrupt never arrived; check the firmware's or the hypervisor's PMU settings, or use the timer source")
        };
        gaps[..count]
            .get(count.saturating_sub(1) / 2)
            .copied()
            .ok_or_else(silent)
    }
}

/// Ends a timed sample that `began` then.
#[inline(always)]
pub(super) fn review(meters: &Meters, pace: &mut Pace, began: u64) {
    let now = clock::ticks();
    let handlers = pace.review(began, now);
    let own = clock::ticks().wrapping_sub(now);
    meters.ticks.add(handlers.wrapping_add(own));
}

/// Why `auto` does not try `direct` here, if it does not.
fn avoid_direct(pmu: &Pmu) -> Outcome {
    if pmu.can_exclude_perf() {
        return Ok(());
    }
    Err(failure!(Held, "with perfmon v6, a reservation cannot keep perf off the counters; ask for direct by name while nothing uses perf"))
}

/// Calls `start` with each source that `auto` may pick, best first, until one works.
///
/// Gives that source and what `start` gave, and why it is not `direct`.
pub(super) fn pick<T>(
    event: &Event,
    pmu: &Pmu,
    mut start: impl FnMut(u32) -> Outcome<T>,
) -> Outcome<(u32, T, Text)> {
    let final_word =
        |failure: &Failure| !matches!(failure.cause, Cause::Held | Cause::Missing | Cause::Broken);
    let direct = match avoid_direct(pmu).and_then(|()| start(KPROF_SOURCE_DIRECT)) {
        Ok(started) => return Ok((KPROF_SOURCE_DIRECT, started, Text::EMPTY)),
        Err(failure) if final_word(&failure) => return Err(failure),
        Err(failure) => failure,
    };
    let shared = match start(KPROF_SOURCE_SHARED) {
        Ok(started) => return Ok((KPROF_SOURCE_SHARED, started, direct.text)),
        Err(failure) if final_word(&failure) => return Err(failure),
        Err(failure) => failure,
    };
    // While perf has the PMU, its refusal says more than that it has it.
    let why = if direct.cause == Cause::Held {
        shared
    } else {
        direct
    };
    if !event.is_cycles() {
        return Err(why);
    }
    Ok((KPROF_SOURCE_TIMER, start(KPROF_SOURCE_TIMER)?, why.text))
}

/// The source that `auto` would try first for cycles, and why it is not `direct`.
pub(crate) fn predict(pmu: &Pmu) -> (u32, Text) {
    match avoid_direct(pmu).and_then(|()| Direct::rehearse(pmu)) {
        Ok(()) => (KPROF_SOURCE_DIRECT, Text::EMPTY),
        Err(failure) if failure.cause == Cause::Held => (KPROF_SOURCE_SHARED, failure.text),
        Err(failure) => (KPROF_SOURCE_TIMER, failure.text),
    }
}
