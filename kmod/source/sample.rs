// SPDX-License-Identifier: GPL-2.0

//! The probe that takes samples, and which of the three sources it gets.

use super::cpus::{CpuWork, EachCpu};
use super::direct::Direct;
use super::engine::{Engine, Pacer};
use super::entry_cost::EntryCost;
use super::environment::Environment;
use super::pace::{Limits, Pace};
use super::probe::{Probe, ProbeKind, Sampling, Started};
use super::shared::Shared;
use super::tables::Recorded;
use super::timer::Timer;
use super::trial::Trial;
use crate::failure::{failure, Cause, Failure, Outcome, Text};
use crate::plan::event::check_needs;
use crate::plan::events::{Events, Sampled};
use crate::plan::flags::Source;
use crate::plan::Uses;
use crate::pmu::counter::MAX_INTERVAL;
use crate::pmu::event::Event;
use crate::pmu::model::Pmu;
use crate::sys::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use crate::sys::context::CpuControl;
use crate::sys::mem::{boxed, shared};
use crate::sys::pmu::core_of;
use crate::sys::sync::{new_mutex, Arc, Mutex};
use crate::sys::{self, clock};
use crate::table::lane::Lane;
use crate::table::recorder::Recorder;
use crate::util::abi::KPROF_EVENT_RAW;

pub(super) const FLAT: ProbeKind = kind::<false>();
pub(super) const WITH_STACKS: ProbeKind = kind::<true>();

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
            Source::Direct => {
                self.start_on(Direct::new(&run.pmu, &run.plan.events, self.stacks)?, run)
            }
            Source::Shared => self.start_on(Shared::new(&run.pmu)?, run),
            Source::Timer if run.plan.uses.sections => Err(failure!(
                Missing,
                "the timer cannot see code that has interrupts off, so this mode needs a counter; \
                 `kprof doctor` says whether this machine has one"
            )),
            Source::Timer => self.start_on(Timer, run),
            Source::Probe => Err(failure!(
                Invalid,
                "this event needs a counter or a timer; leave the source out"
            )),
        };
        let (source, started, note) = match run.plan.source {
            Some(source) => (source, start(source)?, Text::EMPTY),
            None => pick(&run.plan.events, &run.pmu, start)?,
        };
        Ok(Started {
            sampling: Some(Sampling { source, note }),
            ..started
        })
    }
}

impl Samples {
    fn start_on<E: Engine>(&self, engine: E, run: &Arc<Environment>) -> Outcome<Started> {
        let entry_ticks = shared(AtomicU64::new(0))?;
        let armed = shared(AtomicU32::new(0))?;
        let sampler = Sampler {
            engine,
            entry_cost: new_mutex!(EntryCost::default())?,
            entry_ticks: entry_ticks.clone(),
            core: AtomicU32::new(0),
            armed: armed.clone(),
        };
        let cpus = EachCpu::start(
            sampler,
            Recorded {
                stacks: self.stacks,
            },
            run,
        )?;
        let is_nowhere =
            |one: &&Sampled| one.event.cores != 0 && (armed.load(Relaxed) >> one.index) & 1 == 0;
        if let Some(Sampled { event, .. }) = run.plan.events.iter().find(is_nowhere) {
            return Err(failure!(
                Invalid,
                "none of the run's CPUs is of the kind that {event} is for; choose others with -C"
            ));
        }
        Ok(Started {
            cpus,
            event_ticks: entry_ticks,
            sampling: None,
        })
    }
}

struct Sampler<E> {
    engine: E,
    /// The lock is taken inside the CPU hotplug lock, and held for a trial.
    entry_cost: Mutex<EntryCost>,
    /// What that says, for handlers to read; 0 until a trial has succeeded.
    entry_ticks: Arc<AtomicU64>,
    /// The kind of core that a raw event for no one kind was first started on; 0 until then.
    core: AtomicU32,
    /// A bit for each of the run's events that some CPU has taken on.
    armed: Arc<AtomicU32>,
}

impl<E: Engine> CpuWork for Sampler<E> {
    type Table = Recorder;
    type Context = E::Context;

    fn start(
        &self,
        cpu: &CpuControl,
        run: &Environment,
        lane: Lane<Recorder, E::Context>,
    ) -> Outcome {
        let Some(events) = self.events_on(cpu, run)? else {
            return Ok(());
        };
        if self.entry_ticks.load(Relaxed) == 0 {
            self.calibrate(cpu, run, &lane, &events)?;
        }
        lane.mark_used();
        self.engine.arm(cpu, lane, &events, &|one| {
            self.pacer(run, one, events.len())
        })
    }

    fn stop(&self, cpu: &CpuControl) {
        self.engine.disarm(cpu);
    }

    /// Times a few more interrupts. Without a counter or the memory for that, the old figure stands.
    fn inspect(&self, cpu: &CpuControl, run: &Environment) {
        if self.entry_ticks.load(Relaxed) != 0 {
            let cost = &mut *self.entry_cost.lock();
            let _ = self
                .engine
                .try_out(cpu, &trial_event(run), &mut Trial::again(cost));
            self.publish(cost);
        }
    }
}

impl<E: Engine> Sampler<E> {
    /// What this CPU is to count, if anything.
    #[inline(never)]
    fn events_on(&self, cpu: &CpuControl, run: &Environment) -> Outcome<Option<Events>> {
        let core = if run.pmu.hybrid {
            core_of(cpu)
        } else {
            run.pmu.core
        };
        let events = run.plan.events.on(core);
        for Sampled { index, event, .. } in events.iter().flat_map(|events| events.iter()) {
            if event.kind == KPROF_EVENT_RAW && event.cores == 0 {
                let first = self.core.compare_exchange(0, core as u32, Relaxed, Relaxed);
                if first.is_err_and(|first| first != core as u32) {
                    return Err(failure!(Invalid, "{event} means different things on this processor's kinds of core; write cpu_core/{event}/ or cpu_atom/{event}/, or choose CPUs of one kind with -C"));
                }
                check_needs(event, &run.pmu, core)?;
            }
            self.armed.fetch_or(1 << index, Relaxed);
        }
        Ok(events)
    }

    /// The pace of one of a CPU's `counters`.
    fn pacer(&self, run: &Environment, sampled: &Sampled, counters: usize) -> Pacer {
        let (period, counters) = (sampled.period, counters as u64);
        let tsc_hz = u64::from(clock::tsc_khz()) * 1000;
        let limits = Limits {
            period,
            max_interval: MAX_INTERVAL,
            period_ticks: if sampled.event.is_cycles() { period } else { 0 },
            budget_percent: run.plan.budget_percent,
            counters,
            entry_ticks: self.entry_ticks.load(Relaxed),
            min_gap_ticks: E::MAX_RATE_HZ.map_or(0, |rate_hz| counters * tsc_hz / rate_hz),
        };
        Pacer {
            pace: Pace::new(limits, sys::random(), clock::ticks()),
            entry_ticks: self.entry_ticks.clone(),
        }
    }

    /// Proves that interrupts come at all, and measures their cost for the first time.
    #[inline(never)]
    fn calibrate(
        &self,
        cpu: &CpuControl,
        run: &Environment,
        lane: &Lane<Recorder, E::Context>,
        events: &Events,
    ) -> Outcome {
        let (event, cost) = (trial_event(run), &mut *self.entry_cost.lock());
        if E::TRIES_ARMED {
            // Each NMI tests every counter, which is part of what is to be measured.
            let events = match **events {
                [only] => Events::one(Sampled { event, ..only }),
                _ => *events,
            };
            let seldom = |one: &Sampled| {
                self.pacer(
                    run,
                    &Sampled {
                        period: MAX_INTERVAL / 2,
                        ..*one
                    },
                    1,
                )
            };
            self.engine.arm(cpu, lane.clone(), &events, &seldom)?;
        }
        let mut trial = Trial::first(cost);
        let tried = self.engine.try_out(cpu, &event, &mut trial);
        if E::TRIES_ARMED {
            self.engine.disarm(cpu);
        }
        tried?;
        if trial.arrivals < E::LEAST_ARRIVALS {
            return Err(failure!(Broken, "the counter's interrupts do not arrive; check the firmware's or the hypervisor's PMU settings, or use the timer source"));
        }
        self.publish(cost);
        Ok(())
    }

    fn publish(&self, cost: &EntryCost) {
        self.entry_ticks
            .store(cost.ticks().unwrap_or(0).max(1), Relaxed);
    }
}

/// An event that a spinning CPU is sure to have, if there is one.
fn trial_event(run: &Environment) -> Event {
    let (asked, cycles) = (run.plan.event, Event::kernel_cycles(&run.pmu));
    if asked.is_cycles() || cycles.exists_on(&run.pmu) {
        cycles
    } else {
        asked
    }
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
    events: &Events,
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
    if !matches!(**events, [only] if only.event.is_cycles()) {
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
