// SPDX-License-Identifier: GPL-2.0

//! The `shared` and `timer` sources: a counter, or a high-resolution timer, that perf runs.

use super::engine::{review, Engine};
use super::pace::Pace;
use crate::failure::{failure, Failure, Outcome};
use crate::pmu::event::Event;
use crate::sys::atomic::UnsafeCell;
use crate::sys::clock;
use crate::sys::context::{HotplugThread, IrqsOff};
use crate::sys::cpu_local::{InterruptSafe, PerCpuBox};
use crate::sys::interrupt::Interrupt;
use crate::sys::mem::{boxed, NoMemory};
use crate::sys::percpu::per_cpu_box;
use crate::sys::perf::{Overflow, OverflowingEvent, PerfEvent};
use crate::sys::prelude::*;
use crate::sys::series::Errno;
use crate::table::lane::Lane;
use crate::table::recorder::Recorder;

const LONGEST_TICK_MILLIS: u64 = 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Perf {
    Counter,
    /// Its periods are given in cycles, at the TSC's rate.
    Timer,
}

impl Perf {
    #[inline(always)]
    fn next_period(self, pace: &mut Pace) -> u64 {
        match self {
            Self::Counter => pace.next(),
            Self::Timer => clock::ticks_to_ns(pace.next()),
        }
    }
}

struct Timing {
    pace: Pace,
    /// The weights of the interval that is running and, for a counter, of the one after it.
    weights: [u64; 2],
    /// When the first sample after a tick was taken, or the last one before it.
    tick_began: u64,
}

#[repr(align(128))]
struct PerfCpu {
    /// Only the overflow handler uses this.
    timing: UnsafeCell<Timing>,
    /// Some hypervisors deliver a counter's overflow by an ordinary interrupt, so even a counter's
    /// handler has no proof of being in an NMI.
    lane: Lane<Recorder, IrqsOff>,
    event: Event,
    engine: Perf,
    _running: PerfEvent,
}

// SAFETY: `timing` has one user, which never runs inside itself. The lane is interrupt-safe, and
// the rest is unchanging.
unsafe impl InterruptSafe for PerfCpu {}

per_cpu_box! {
    struct ThisCpu(PerfCpu);
}

impl Engine for Perf {
    type Context = IrqsOff;
    /// This is half of perf's default limit, which is on the rate within each tick.
    const MAX_RATE_HZ: Option<u64> = Some(50_000);

    fn arm(
        &self,
        thread: &mut HotplugThread,
        lane: Lane<Recorder, IrqsOff>,
        event: &Event,
        mut pace: Pace,
    ) -> Outcome {
        // Two events on one CPU could run the handler inside itself.
        self.disarm(thread);
        let counted = (*self == Self::Counter).then_some(event);
        let running = PerfEvent::new::<PerfCpu>(thread, counted, self.next_period(&mut pace))
            .map_err(|error| refused(error, event))?;
        let timing = UnsafeCell::new(Timing {
            weights: [pace.weight(); 2],
            tick_began: clock::ticks(),
            pace,
        });
        let cpu = boxed(PerfCpu {
            timing,
            lane,
            event: *event,
            engine: *self,
            _running: running,
        })?;
        ThisCpu::replace(thread, Some(cpu));
        Ok(())
    }

    fn disarm(&self, thread: &mut HotplugThread) {
        ThisCpu::replace(thread, None);
    }
}

fn refused(error: Error, event: &Event) -> Failure {
    match error {
        ENOMEM => NoMemory.into(),
        EBUSY => failure!(Held, "perf has no counter to spare; stop whatever else is counting"),
        _ if [ENOENT, ENODEV, Errno::NotSupported.into()].contains(&error) => failure!(
            Missing,
            "perf has no counter for {} on this CPU; use the direct source, or the timer with cycles",
            event.name()
        ),
        _ => failure!(Broken, "perf refused {} with error {}; choose another event or source", event.name(), -error.to_errno()),
    }
}

impl PerfCpu {
    /// A timer fires in every mode. Where a counter would not have counted, it is no sample.
    fn is_sample(&self, interrupt: Interrupt<'_>) -> bool {
        let counted = if interrupt.in_user_mode() {
            self.event.counts_user()
        } else {
            self.event.counts_kernel()
        };
        counted || self.engine == Perf::Counter
    }
}

// SAFETY: It only uses its event, atomics and this CPU's table, and queues an irq_work.
unsafe impl Overflow for PerfCpu {
    fn overflow(interrupt: Interrupt<'_>, event: OverflowingEvent<'_>) {
        let irqs_off = interrupt.irqs_off();
        let Some(cpu) = ThisCpu::get(irqs_off) else {
            return;
        };
        let began = clock::ticks();
        let meters = cpu.lane.meters();
        // SAFETY: Only this handler uses the timing, and this CPU has one event to run it.
        let timing = cpu.timing.with_mut(|timing| unsafe { &mut *timing });
        let Timing {
            pace,
            weights,
            tick_began,
        } = timing;
        if !cpu.is_sample(interrupt) {
            meters.idle_interrupts.add(1);
        } else if cpu
            .lane
            .write(irqs_off, |recorder| recorder.sample(interrupt, weights[0]))
            == Some(true)
        {
            cpu.lane.request_drain();
        }
        let longest_tick = LONGEST_TICK_MILLIS.wrapping_mul(clock::tsc_khz().into());
        match event.count_in_tick() {
            // Without ticks, as when idle, a CPU reaches perf's limit at any rate, in time. So the
            // rate is too high only if it did so within one tick.
            None if began.wrapping_sub(*tick_began) < longest_tick => {
                meters.throttled.add(1);
                pace.back_off();
                *tick_began = began;
            }
            None | Some(..=1) => *tick_began = began,
            Some(_) => {}
        }

        if pace.is_due() {
            review(meters, pace, began);
        }
        event.set_period(cpu.engine.next_period(pace));
        // perf restarts a timer after this handler, but has reloaded a counter before it.
        *weights = match cpu.engine {
            Perf::Counter => [weights[1], pace.weight()],
            Perf::Timer => [pace.weight(); 2],
        };
    }
}
