// SPDX-License-Identifier: MIT OR Apache-2.0
//! Kernel work that takes the same time whenever it is done, on one CPU.

use crate::device::host::read;
use rustix::rand::{GetRandomFlags, getrandom};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::io;
use std::time::{Duration, Instant};

/// What each call asks for: so much that the time between calls vanishes.
const BYTES: usize = 16 << 10;
/// Under a tracer, every reading of the time waited may itself bring a wait.
const TRIES: usize = 10;

/// Keeps this thread on the first of its CPUs while it lives.
pub(super) struct Steady {
    pub cpu: u32,
    calls: usize,
    allowed: CpuSet,
}

impl Steady {
    pub fn lasting(length: Duration) -> io::Result<Self> {
        let (allowed, mut one) = (sched_getaffinity(None)?, CpuSet::new());
        let cpu = (0..CpuSet::MAX_CPU).find(|&cpu| allowed.is_set(cpu));
        let cpu = cpu.ok_or(io::ErrorKind::NotFound)?;
        one.set(cpu);
        sched_setaffinity(None, &one)?;
        let mut work = Self {
            cpu: cpu as u32,
            calls: 16,
            allowed,
        };
        // Soon after boot, the first call waits for entropy.
        work.time()?;
        let each = work.time()?.max(1.0) / work.calls as f64;
        work.calls = (length.as_nanos() as f64 / each).ceil() as usize;
        Ok(work)
    }

    /// Does the work, and gives the nanoseconds for which no other task had the CPU. The thread's
    /// own clock will not do, since some kernels leave interrupts out of it.
    pub fn time(&self) -> io::Result<f64> {
        let mut buffer = [0u8; BYTES];
        let origin = Instant::now();
        let now = || running_ns(|| origin.elapsed().as_nanos() as f64, waited_ns);
        let began = now();
        for _ in 0..self.calls {
            getrandom(&mut buffer, GetRandomFlags::empty())?;
        }
        Ok(now() - began)
    }
}

impl Drop for Steady {
    fn drop(&mut self) {
        let _ = sched_setaffinity(None, &self.allowed);
    }
}

/// The clock less the time waited, as of one moment. Were the thread to lose its CPU between the
/// two readings, only one of them would have that wait, so it then reads again.
fn running_ns(clock: impl Fn() -> f64, waited: impl Fn() -> f64) -> f64 {
    let mut before = waited();
    for _ in 0..TRIES {
        let (now, after) = (clock(), waited());
        if after == before {
            return now - after;
        }
        before = after;
    }
    clock() - before
}

/// How long this thread has waited for a CPU.
fn waited_ns() -> f64 {
    let figures = read("/proc/thread-self/schedstat");
    let waited = figures.split(' ').nth(1).and_then(|ns| ns.parse().ok());
    waited.unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    /// After 20,000 ns of running, with a wait before each reading that `is_late` picks.
    fn running(is_late: impl Fn(u32) -> bool) -> f64 {
        let (readings, total) = (Cell::new(0), Cell::new(0.0));
        let waited = || {
            if is_late(readings.replace(readings.get() + 1)) {
                total.set(total.get() + 700.0);
            }
            total.get()
        };
        running_ns(|| 20_000.0 + waited(), waited)
    }

    #[test]
    fn waits_between_any_readings_are_left_out() {
        for late in 0..1u64 << 8 {
            let running = running(|reading| (late >> reading) & 1 == 1);
            assert_eq!(running, 20_000.0, "waits at {late:b}");
        }
    }

    #[test]
    fn endless_waits_put_the_time_out_by_one() {
        assert_eq!(running(|_| true), 20_700.0);
    }
}
