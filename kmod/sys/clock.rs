// SPDX-License-Identifier: GPL-2.0

//! Clocks.

use super::bindings;
use crate::util::math::scale;

pub(crate) const NANOS_PER_MILLI: u64 = 1_000_000;

/// This CPU's time-stamp counter.
#[inline(always)]
pub(crate) fn ticks() -> u64 {
    // SAFETY: Every x86-64 processor has the instruction, and it changes nothing.
    unsafe { core::arch::x86_64::_rdtsc() }
}

/// The rate of [`ticks`], or 0 if the kernel could not measure it.
pub(crate) fn tsc_khz() -> u32 {
    // SAFETY: An aligned integer, which the kernel refines at most once after boot.
    unsafe { (&raw const bindings::tsc_khz).read_volatile() }
}

pub(crate) fn ticks_to_ns(ticks: u64) -> u64 {
    scale(ticks, NANOS_PER_MILLI, tsc_khz().into())
}

pub(crate) fn ns_to_ticks(ns: u64) -> u64 {
    scale(ns, tsc_khz().into(), NANOS_PER_MILLI)
}

/// Whether the kernel trusts the TSC to run evenly, and to agree between CPUs.
pub(crate) fn is_tsc_stable() -> bool {
    // SAFETY: It has no preconditions.
    unsafe { bindings::kprof_c_tsc_is_stable() }
}

pub(crate) fn micros_to_ticks(micros: u64) -> u64 {
    micros.wrapping_mul(tsc_khz().into()) / 1000
}

/// CLOCK_MONOTONIC, from any context.
pub(crate) fn monotonic_ns() -> u64 {
    // SAFETY: It has no preconditions.
    unsafe { bindings::ktime_get_mono_fast_ns() }
}

/// A clock for timing this thread's own work, which leaves out the time that it is preempted.
pub(crate) fn running_ns() -> u64 {
    // SAFETY: It has no preconditions.
    unsafe { bindings::kprof_c_running_ns() }
}

/// The clock that stamps the lines of the kernel's log.
pub(crate) fn log_ns() -> u64 {
    // SAFETY: It has no preconditions.
    unsafe { bindings::kprof_c_log_ns() }
}

pub(crate) fn real_ns() -> u64 {
    // SAFETY: It has no preconditions.
    unsafe { bindings::ktime_get_real_fast_ns() }
}

/// Sleeps for about that long.
pub(crate) fn sleep_micros(micros: u32) {
    // SAFETY: It takes any number.
    unsafe { bindings::kprof_c_sleep(micros) }
}

/// Spins for that long, in any context.
pub(crate) fn delay_micros(micros: u64) {
    let (began, length) = (ticks(), micros_to_ticks(micros));
    while ticks().wrapping_sub(began) < length {
        core::hint::spin_loop();
    }
}

/// The TSC and CLOCK_MONOTONIC_RAW, which NTP does not steer, at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    ticks: u64,
    ns: u64,
}

impl Moment {
    pub(crate) fn now() -> Self {
        Self {
            ticks: ticks(),
            // SAFETY: It has no preconditions.
            ns: unsafe { bindings::ktime_get_raw_fast_ns() },
        }
    }

    /// Whether the two have kept step since. A sleep stops the one, and resets the other or lets it
    /// run. Their crystals may differ by a thousandth.
    pub(crate) fn is_in_step(self) -> bool {
        let now = Self::now();
        let ns = now.ns.saturating_sub(self.ns);
        let by_tsc = now.ticks.checked_sub(self.ticks).map(ticks_to_ns);
        by_tsc.is_some_and(|by_tsc| by_tsc.abs_diff(ns) < NANOS_PER_MILLI + ns / 1000)
    }
}

/// A clock for intervals that may begin on one CPU and end on another.
#[derive(Clone, Copy)]
pub(crate) struct Stopwatch {
    /// The nanoseconds in 2^32 of its units.
    scale: u64,
    is_tsc: bool,
}

impl Stopwatch {
    pub(crate) const MONOTONIC: Self = Self {
        scale: 1 << 32,
        is_tsc: false,
    };

    /// The TSC, if the kernel trusts it to agree between CPUs.
    pub(crate) fn quickest() -> Self {
        if !is_tsc_stable() {
            return Self::MONOTONIC;
        }
        Self {
            scale: ticks_to_ns(1 << 32),
            is_tsc: true,
        }
    }

    /// Whether it is [`ticks`], which the machine's sleep may reset.
    pub(crate) fn is_tsc(self) -> bool {
        self.is_tsc
    }

    #[inline(always)]
    pub(crate) fn now(self) -> u64 {
        if self.is_tsc {
            ticks()
        } else {
            monotonic_ns()
        }
    }

    #[inline(always)]
    pub(crate) fn ns_between(self, began: u64, ended: u64) -> u64 {
        (u128::from(ended.saturating_sub(began)).wrapping_mul(self.scale.into()) >> 32) as u64
    }
}
