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

/// CLOCK_MONOTONIC, from any context.
pub(crate) fn monotonic_ns() -> u64 {
    // SAFETY: It has no preconditions.
    unsafe { bindings::ktime_get_mono_fast_ns() }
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

/// Spins until `done`, for at most `micros`. False if the time ran out.
pub(crate) fn spin_until(micros: u64, mut done: impl FnMut() -> bool) -> bool {
    let start = monotonic_ns();
    while monotonic_ns().saturating_sub(start) < micros * 1000 {
        if done() {
            return true;
        }
        core::hint::spin_loop();
    }
    done()
}
