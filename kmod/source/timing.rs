// SPDX-License-Identifier: GPL-2.0

//! The one probe that times intervals. What begins and ends them is up to its [`Hooks`].

use super::cpus::EachCpu;
use super::environment::Environment;
use super::hook::Hook;
use super::intervals::{Intervals, ThisCpu};
use super::probe::{Probe, Started};
use super::survey::Survey;
use super::tables::{DrainScope, TableKind};
use crate::failure::Outcome;
use crate::sys::atomic::{AtomicU64, Ordering::Relaxed};
use crate::sys::clock::{self, Moment, Stopwatch};
use crate::sys::mem::{boxed, shared, NoMemory, Node};
use crate::sys::module::ModuleRef;
use crate::sys::prelude::*;
use crate::sys::sync::Arc;
use crate::table::address_map::AddressMap;
use crate::table::slowest::Bars;
use crate::table::timekeeper::Timekeeper;
use crate::totals::Totals;
use crate::util::math::add;

/// The bytes of the totals' limit for each interval that can be pending: 65,536 by default.
const TOTALS_PER_SLOT: usize = 1024;

/// Dropping this removes what it has attached.
pub(super) trait Hooks: Send + 'static {
    /// Whether an interval can outlast its handler, and so end on any CPU.
    const HAS_PENDING: bool = true;

    fn stopwatch() -> Stopwatch {
        Stopwatch::MONOTONIC
    }
    /// Gives the TSC ticks that each interval costs beyond what the handlers add to the meters.
    fn attach(&mut self, run: &Environment, intervals: &Arc<Intervals>) -> Outcome<u64>;
    /// How many intervals the kernel has had no room to follow, since the start.
    fn dropped(&self) -> u64 {
        0
    }
    /// As for a [`Probe`].
    fn module_coming(&mut self, _: ModuleRef<'_>) {}
    fn module_going(&mut self, _: ModuleRef<'_>) {}
}

pub(super) fn probe(hooks: impl Hooks) -> Outcome<KBox<dyn Probe>> {
    let probe = boxed(Timing { hooks, live: None })?;
    Ok(probe)
}

struct Timing<H> {
    hooks: H,
    live: Option<Live>,
}

struct Live {
    intervals: Arc<Intervals>,
    bars: Arc<Bars>,
    survey: Survey,
    /// How many of the hooks' dropped intervals are accounted for.
    dropped: u64,
    /// The last survey has made no room, so a full table asks for no other before the next inspection.
    is_resting: bool,
    /// When the machine first tried to sleep, since the probe was last woken.
    paused_at: Option<Moment>,
}

impl<H: Hooks> Probe for Timing<H> {
    fn start(&mut self, run: &Arc<Environment>) -> Outcome<Started> {
        let (slots, hook) = match H::HAS_PENDING {
            true => (
                run.plan.totals_bytes / TOTALS_PER_SLOT,
                Hook::<ThisCpu>::EVERY_CPU,
            ),
            false => (0, Hook::COVERED_CPUS),
        };
        let (intervals, bars) = (
            shared(Intervals::new(slots, H::stopwatch())?)?,
            shared(Bars::new())?,
        );
        let survey = Survey::new(run)?;
        let tables = TimedTables { bars: bars.clone() };
        let cpus = EachCpu::start(hook, tables, run)?;
        // Whatever the hooks time as they calibrate is to cost what an ordinary interval does.
        bars.set_all(u64::MAX);
        let event_ticks = shared(AtomicU64::new(self.hooks.attach(run, &intervals)?))?;
        bars.set_all(0);
        // Setting hooks is slow, and what has waited for that is no part of the run.
        if !run.plan.uses.sleeps {
            intervals.pending.end_all();
        }
        self.live = Some(Live {
            intervals,
            bars,
            survey,
            dropped: 0,
            is_resting: false,
            paused_at: None,
        });
        Ok(Started {
            cpus,
            event_ticks,
            sampling: None,
        })
    }

    fn reset(&mut self) {
        if let Some(live) = &mut self.live {
            let intervals = &live.intervals;
            intervals.reset_at.store(intervals.stopwatch.now(), Relaxed);
            intervals.missed.store(0, Relaxed);
            live.bars.set_all(0);
            live.dropped = self.hooks.dropped();
        }
    }

    /// Until then, a full list of old intervals could raise a bar again.
    fn discarded(&self) {
        self.live.iter().for_each(|live| live.bars.set_all(0));
    }

    fn close(&self) -> bool {
        let intervals = self.live.as_ref().map(|live| &live.intervals);
        intervals
            .inspect(|all| all.closed_at.store(all.stopwatch.now(), Relaxed))
            .is_some()
    }

    fn survey(&mut self, scope: DrainScope, totals: &mut Totals) {
        let Some(live) = &mut self.live else {
            return;
        };
        // What has expired must not keep later intervals from being the slowest.
        if totals.occurrences.take_expiry() {
            live.bars.set_all(0);
        }
        let (intervals, home) = (&*live.intervals, live.survey.home());
        if scope != DrainScope::Crowded {
            live.survey.run(intervals, totals);
        } else if intervals.is_full.load(Relaxed) && !live.is_resting {
            let began_ns = clock::running_ns();
            live.is_resting = !live.survey.run(intervals, totals);
            intervals.is_full.store(live.is_resting, Relaxed);
            add(
                &mut totals.books[home as usize].cost_ns,
                clock::running_ns().saturating_sub(began_ns),
            );
        }
        let before = core::mem::replace(&mut live.dropped, self.hooks.dropped());
        totals.lose_intervals(
            home,
            live.dropped.saturating_sub(before),
            intervals.missed.swap(0, Relaxed),
        );
    }

    fn inspect(&mut self) {
        if let Some(live) = self.live.as_mut().filter(|live| live.is_resting) {
            live.is_resting = false;
            live.intervals.is_full.store(false, Relaxed);
        }
    }

    fn pause(&mut self) {
        if let Some(live) = &mut self.live {
            live.paused_at.get_or_insert_with(Moment::now);
        }
    }

    /// A stopwatch that the machine's sleep has reset says nothing of what began before. If the
    /// sleep failed, what is stuck may be the reason, and must stay.
    fn wake(&mut self) {
        let Some(Live {
            intervals,
            paused_at,
            ..
        }) = &mut self.live
        else {
            return;
        };
        let has_slept = paused_at.take().is_some_and(|then| !then.is_in_step());
        if has_slept && intervals.stopwatch.is_tsc() {
            let cut_short = intervals.pending.end_all();
            intervals.missed.fetch_add(cut_short, Relaxed);
        }
    }

    fn module_coming(&mut self, module: ModuleRef<'_>) {
        self.hooks.module_coming(module);
    }

    fn module_going(&mut self, module: ModuleRef<'_>) {
        self.hooks.module_going(module);
    }
}

struct TimedTables {
    bars: Arc<Bars>,
}

impl TableKind for TimedTables {
    type Table = Timekeeper;

    fn create(&self, run: &Environment, cpu: u32) -> Result<(KBox<Timekeeper>, usize), NoMemory> {
        let (filter, bars) = (run.filter.clone(), self.bars.clone());
        let keeper = Timekeeper::new(
            &run.plan,
            run.probe_bytes,
            Node::of(cpu),
            run.map(),
            filter,
            bars,
        )?;
        let bytes = keeper.bytes();
        Ok((keeper, bytes))
    }

    fn prepare(keeper: &mut Timekeeper, map: &Arc<AddressMap>, epoch_ns: u64) {
        keeper.prepare(map, epoch_ns);
    }

    fn add(
        keeper: &mut Timekeeper,
        cpu: u32,
        run: &Environment,
        _: &AddressMap,
        totals: &mut Totals,
    ) -> u64 {
        totals.add_intervals(cpu, &mut keeper.table, &keeper.bars, run)
    }

    fn discard(keeper: &mut Timekeeper) {
        keeper.table.discard();
    }
}
