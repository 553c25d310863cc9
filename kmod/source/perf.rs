// SPDX-License-Identifier: GPL-2.0

//! The `shared` and `timer` sources: a counter, or a high-resolution timer, that perf runs.

use super::buffers::CpuBuffer;
use super::pace::Pace;
use super::sample::review;
use crate::failure::{failure, Outcome};
use crate::pmu::event::Event;
use crate::sys::atomic::UnsafeCell;
use crate::sys::clock;
use crate::sys::cpu::{HotplugThread, Slot};
use crate::sys::interrupt::Interrupt;
use crate::sys::mem::{boxed, NoMemory};
use crate::sys::perf::{Overflow, OverflowingEvent, PerfEvent};
use crate::sys::prelude::*;
use crate::sys::series::Errno;
use crate::sys::sync::Arc;
use crate::util::math::scale;

/// Half of perf's default limit, which is on the rate within each tick.
pub(super) const MAX_RATE_HZ: u64 = 50_000;

const LONGEST_TICK_MILLIS: u64 = 10;

struct Rhythm {
    pace: Pace,
    /// The weights of the interval that is running and, for a counter, of the one after it.
    weights: [u64; 2],
    /// When the first sample after a tick was taken, or the last one before it.
    tick_began: u64,
}

#[repr(align(128))]
struct PerfCpu {
    /// Only the callback uses this.
    rhythm: UnsafeCell<Rhythm>,
    buffer: Arc<CpuBuffer>,
    event: Event,
    /// For a timer, the rate of the cycles that its periods are given in.
    timer_khz: Option<u64>,
    _running: PerfEvent,
}

// SAFETY: All but `rhythm` is `Sync`, and that has one user, which never runs inside itself.
unsafe impl Sync for PerfCpu {}

// SAFETY: The slots are numbered: 0 in `direct.rs`, 1 here and 2 in `mod.rs`.
static STATION: Slot<PerfCpu, 1> = unsafe { Slot::new() };

#[inline(always)]
fn next_period(pace: &mut Pace, timer_khz: Option<u64>) -> u64 {
    let cycles = pace.next();
    timer_khz.map_or(cycles, |khz| scale(cycles, 1_000_000, khz))
}

pub(super) fn arm(
    thread: &mut HotplugThread,
    buffer: Arc<CpuBuffer>,
    event: &Event,
    timer: bool,
    mut pace: Pace,
) -> Outcome {
    let timer_khz = timer.then(|| clock::tsc_khz().into());
    let period = next_period(&mut pace, timer_khz);
    let running =
        PerfEvent::new::<PerfCpu>(thread, (!timer).then_some(event), period).map_err(|error| {
            match error {
                ENOMEM => NoMemory.into(),
                EBUSY => failure!(
                    Held,
                    "perf has no counter to spare; stop whatever else is counting"
                ),
                _ if [ENOENT, ENODEV, Errno::NotSupported.into()].contains(&error) => failure!(
                    Missing,
                    "perf has no counter for {} on this CPU; use the direct source, or the timer with cycles",
                    event.name()
                ),
                _ => failure!(
                    Broken,
                    "perf refused {} with error {}; choose another event or source",
                    event.name(),
                    -error.to_errno()
                ),
            }
        })?;
    let rhythm = UnsafeCell::new(Rhythm {
        weights: [pace.weight(); 2],
        tick_began: clock::ticks(),
        pace,
    });
    let station = boxed(PerfCpu {
        rhythm,
        buffer,
        event: *event,
        timer_khz,
        _running: running,
    })?;
    STATION.replace(thread, Some(station));
    Ok(())
}

pub(super) fn disarm(thread: &mut HotplugThread) {
    STATION.replace(thread, None);
}

impl Overflow for PerfCpu {
    fn overflow(interrupt: &Interrupt<'_>, firing: OverflowingEvent<'_>) {
        let Some(station) = STATION.get(interrupt.local()) else {
            return;
        };
        let began = clock::ticks();
        let meters = &station.buffer.meters;
        // SAFETY: Only this callback uses the rhythm, and this CPU has one event to run it.
        let rhythm = station.rhythm.with_mut(|rhythm| unsafe { &mut *rhythm });
        let Rhythm {
            pace,
            weights,
            tick_began,
        } = rhythm;
        // A timer fires in every mode. Where a counter would not have counted, it is no sample.
        let counted = if interrupt.in_user_mode() {
            station.event.counts_user()
        } else {
            station.event.counts_kernel()
        };
        if counted || station.timer_khz.is_none() {
            // SAFETY: The slot holds this CPU's buffer, which in this run only this records in.
            unsafe {
                station
                    .buffer
                    .record(|recorder| recorder.sample(interrupt, weights[0]))
            };
        } else {
            meters.idle_interrupts.add(1);
        }
        match firing.count_in_tick() {
            Some(..=1) => *tick_began = began,
            // Without ticks, as when idle, a CPU reaches perf's limit at any rate, in time.
            None if began.wrapping_sub(*tick_began)
                < LONGEST_TICK_MILLIS.wrapping_mul(clock::tsc_khz().into()) =>
            {
                meters.throttled.add(1);
                pace.back_off();
                *tick_began = began;
            }
            None => *tick_began = began,
            Some(_) => {}
        }

        if pace.is_due() {
            review(meters, pace, began);
        }
        firing.set_period(next_period(pace, station.timer_khz));
        // perf restarts a timer after this callback, but has reloaded a counter before it.
        *weights = [
            if station.timer_khz.is_some() {
                pace.weight()
            } else {
                weights[1]
            },
            pace.weight(),
        ];
    }
}
