// SPDX-License-Identifier: GPL-2.0

//! The probe that takes samples, and which of the three sources it gets.

use super::cpus::{CpuWork, EachCpu};
use super::direct::Direct;
use super::engine::Engine;
use super::environment::Environment;
use super::pace::{Limits, Pace, WINDOW};
use super::perf::Perf;
use super::probe::{Probe, ProbeKind, Sampling, Started};
use super::tables::Recorded;
use crate::failure::{failure, Cause, Failure, Outcome, Text};
use crate::plan::flags::Source;
use crate::plan::Uses;
use crate::pmu::counter::MAX_INTERVAL;
use crate::pmu::event::Event;
use crate::pmu::model::Pmu;
use crate::sys::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use crate::sys::context::HotplugThread;
use crate::sys::mem::boxed;
use crate::sys::pmu::core_type;
use crate::sys::sync::Arc;
use crate::sys::{self, clock};
use crate::table::lane::Lane;
use crate::table::meters::Meter;
use crate::table::recorder::Recorder;
use crate::util::abi::{kprof_row, KPROF_EVENT_RAW, KPROF_MAX_BUDGET};
use crate::util::sort::sort_by_key;

pub(super) const FLAT: ProbeKind = kind::<false>();
pub(super) const WITH_STACKS: ProbeKind = kind::<true>();

/// Calibration: the period, the number of samples, and how long to wait for the first and for all.
const TRIAL_PERIOD: u64 = 100_000;
const TRIAL_SAMPLES: usize = 9;
const TRIAL_FIRST_MILLIS: u64 = 2000;
const TRIAL_ALL_MILLIS: u64 = 50;

const fn kind<const STACKS: bool>() -> ProbeKind {
    ProbeKind {
        uses: Uses {
            sampling: true,
            stacks: STACKS,
            ..Uses::NOTHING
        },
        prepare: |_| {
            let probe = boxed(Samples { stacks: STACKS })?;
            Ok(probe)
        },
    }
}

struct Samples {
    stacks: bool,
}

impl Probe for Samples {
    fn start(&mut self, run: &Arc<Environment>) -> Outcome<Started> {
        let start = |source| match source {
            Source::Direct => self.start_on(Direct::new(&run.pmu, &run.plan.event)?, run),
            Source::Shared => self.start_on(Perf::Counter, run),
            Source::Timer => self.start_on(Perf::Timer, run),
        };
        let (source, started, note) = match run.plan.source {
            Some(source) => (source, start(source)?, Text::EMPTY),
            None => pick(&run.plan.event, &run.pmu, start)?,
        };
        Ok(Started {
            sampling: Some(Sampling { source, note }),
            ..started
        })
    }
}

impl Samples {
    fn start_on<E: Engine>(&self, engine: E, run: &Arc<Environment>) -> Outcome<Started> {
        let sampler = Sampler {
            engine,
            entry_ticks: AtomicU64::new(0),
            core_type: AtomicU32::new(0),
        };
        let cpus = EachCpu::start(sampler, Recorded::<kprof_row>::new(self.stacks), run)?;
        Ok(Started {
            event_ticks: cpus.work().entry_ticks.load(Relaxed),
            cpus,
            sampling: None,
        })
    }
}

struct Sampler<E> {
    engine: E,
    /// The TSC ticks of an interrupt's entry and exit; 0 until measured.
    entry_ticks: AtomicU64,
    /// The kind of core that a raw event was first started on.
    core_type: AtomicU32,
}

impl<E: Engine> CpuWork for Sampler<E> {
    type Table = Recorder;
    type Context = E::Context;

    fn start(
        &self,
        thread: &mut HotplugThread,
        run: &Environment,
        lane: Lane<Recorder, E::Context>,
    ) -> Outcome {
        let plan = &run.plan;
        if plan.event.kind == KPROF_EVENT_RAW {
            let here = core_type(thread);
            if self
                .core_type
                .compare_exchange(0, here, Relaxed, Relaxed)
                .is_err_and(|first| first != here)
            {
                return Err(failure!(Invalid, "a raw event means different things on this processor's two kinds of core; choose CPUs of one kind, with -C"));
            }
        }
        if self.entry_ticks.load(Relaxed) == 0 {
            let ticks = self.calibrate(thread, run, &lane)?;
            self.entry_ticks.store(ticks.max(1), Relaxed);
        }
        let pace = self.pace(&plan.event, plan.period, plan.budget_percent, WINDOW);
        self.engine.arm(thread, lane, &plan.event, pace)
    }

    fn stop(&self, thread: &mut HotplugThread) {
        self.engine.disarm(thread);
    }

    fn inspect(&self, run: &Environment) {
        self.engine.inspect(run);
    }
}

impl<E: Engine> Sampler<E> {
    fn pace(&self, event: &Event, period: u64, budget_percent: u64, window: u64) -> Pace {
        let tsc_hz = u64::from(clock::tsc_khz()) * 1000;
        let limits = Limits {
            period,
            max_interval: MAX_INTERVAL,
            period_ticks: if event.is_cycles() { period } else { 0 },
            budget_percent,
            window,
            entry_ticks: self.entry_ticks.load(Relaxed),
            min_gap_ticks: E::MAX_RATE_HZ.map_or(0, |rate_hz| tsc_hz / rate_hz),
        };
        Pace::new(limits, sys::random(), clock::ticks())
    }

    /// Measures what a sample costs outside the handler, and proves that samples come at all.
    ///
    /// The run discards the samples that this takes.
    fn calibrate(
        &self,
        thread: &mut HotplugThread,
        run: &Environment,
        lane: &Lane<Recorder, E::Context>,
    ) -> Outcome<u64> {
        let (asked, cycles) = (run.plan.event, Event::kernel_cycles(&run.pmu));
        let event = if asked.is_cycles() || cycles.exists_on(&run.pmu) {
            cycles
        } else {
            asked
        };
        let pace = self.pace(&event, TRIAL_PERIOD, KPROF_MAX_BUDGET.into(), 1);
        self.engine.arm(thread, lane.clone(), &event, pace)?;
        let ticks = median_gap(&lane.meters().ticks);
        self.engine.disarm(thread);
        ticks.ok_or_else(|| failure!(Broken, "the counter's interrupt never arrived; check the firmware's or the hypervisor's PMU settings, or use the timer source"))
    }
}

/// Spins on the TSC while a few samples are taken. Each shows as a gap, of which the handler's own
/// meter explains a part. Gives the median of the rest, or `None` if no sample came.
fn median_gap(handler_ticks: &Meter) -> Option<u64> {
    let (mut gaps, mut count) = ([0; TRIAL_SAMPLES], 0);
    let khz = u64::from(clock::tsc_khz());
    let began = clock::ticks();
    let (mut before, mut metered) = (began, handler_ticks.get());
    let patience = |count| {
        khz * if count == 0 {
            TRIAL_FIRST_MILLIS
        } else {
            TRIAL_ALL_MILLIS
        }
    };
    while count < TRIAL_SAMPLES && before.wrapping_sub(began) < patience(count) {
        let (now, spent) = (clock::ticks(), handler_ticks.get());
        if spent != metered {
            gaps[count] = clock::ticks()
                .wrapping_sub(before)
                .saturating_sub(spent.wrapping_sub(metered));
            (count, metered) = (count + 1, spent);
        }
        before = now;
    }
    sort_by_key(&mut gaps[..count], |&gap| gap);
    gaps[..count].get(count.saturating_sub(1) / 2).copied()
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
fn pick<T>(
    event: &Event,
    pmu: &Pmu,
    mut start: impl FnMut(Source) -> Outcome<T>,
) -> Outcome<(Source, T, Text)> {
    let is_fatal =
        |failure: &Failure| !matches!(failure.cause, Cause::Held | Cause::Missing | Cause::Broken);
    let direct = match avoid_direct(pmu).and_then(|()| start(Source::Direct)) {
        Ok(started) => return Ok((Source::Direct, started, Text::EMPTY)),
        Err(failure) if is_fatal(&failure) => return Err(failure),
        Err(failure) => failure,
    };
    let shared = match start(Source::Shared) {
        Ok(started) => return Ok((Source::Shared, started, direct.text)),
        Err(failure) if is_fatal(&failure) => return Err(failure),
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
    Ok((Source::Timer, start(Source::Timer)?, why.text))
}

/// The source that `auto` would try first for cycles, and why it is not `direct`.
pub(crate) fn predict(pmu: &Pmu) -> (Source, Text) {
    match avoid_direct(pmu).and_then(|()| Direct::check(pmu)) {
        Ok(()) => (Source::Direct, Text::EMPTY),
        Err(failure) if failure.cause == Cause::Held => (Source::Shared, failure.text),
        Err(failure) => (Source::Timer, failure.text),
    }
}
