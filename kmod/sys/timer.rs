// SPDX-License-Identifier: GPL-2.0

//! Timers that stay on one CPU.

use core::ptr::NonNull;

use super::bindings;
use super::context::{CpuControl, IrqsOff};
use super::cpu::with_irqs_off;
use super::interrupt::Interrupt;
use super::mem::NoMemory;

/// # Safety
///
/// The handler neither sleeps nor takes a lock.
pub(crate) unsafe trait Expiry {
    /// Runs in a hard interrupt, even on a real-time kernel. Gives the time when it is due again.
    /// Both times are CLOCK_MONOTONIC's.
    fn expire(interrupt: Interrupt<'_>, due_ns: u64) -> Option<u64>;
}

/// A high-resolution timer. Dropping it waits for its handler.
///
/// # Invariants
///
/// It owns what `kprof_c_hrtimer_new` gave.
pub(crate) struct HrTimer(NonNull<bindings::kprof_c_hrtimer>);

impl HrTimer {
    pub(crate) fn new<E: Expiry>() -> Result<Self, NoMemory> {
        /// # Safety
        ///
        /// `regs` are those of the interrupt that is being handled.
        unsafe extern "C" fn trampoline<E: Expiry>(
            regs: *mut bindings::pt_regs,
            due_ns: u64,
        ) -> u64 {
            // SAFETY: By the caller's promise.
            E::expire(unsafe { Interrupt::new(regs) }, due_ns).unwrap_or(0)
        }
        // SAFETY: It may sleep, as this may.
        let timer = unsafe { bindings::kprof_c_hrtimer_new(Some(trampoline::<E>)) };
        NonNull::new(timer).map(Self).ok_or(NoMemory)
    }

    /// Starts it on the CPU that this runs on. This does not sleep.
    pub(crate) fn start(&self, delay_ns: u64) {
        // SAFETY: By the invariant.
        unsafe { bindings::kprof_c_hrtimer_start(self.0.as_ptr(), delay_ns) };
    }
}

impl Drop for HrTimer {
    fn drop(&mut self) {
        // SAFETY: By the invariant.
        unsafe { bindings::kprof_c_hrtimer_free(self.0.as_ptr()) };
    }
}

/// # Safety
///
/// The handler does not sleep.
pub(crate) unsafe trait Tick {
    fn tick(irqs_off: &IrqsOff);
}

/// Ticks about once a second, but only on a CPU that has the kernel's own tick: it never wakes an
/// idle CPU, nor interrupts one that `nohz_full` has left alone.
///
/// # Invariants
///
/// It owns what `kprof_c_ticker_new` gave.
pub(crate) struct Ticker(NonNull<bindings::kprof_c_ticker>);

impl Ticker {
    pub(crate) fn start<T: Tick>(cpu: &CpuControl) -> Result<Self, NoMemory> {
        extern "C" fn trampoline<T: Tick>() {
            // SAFETY: The handler does not sleep, and is given no other token.
            unsafe { with_irqs_off(T::tick) };
        }
        // SAFETY: The CPU is online.
        let ticker = unsafe { bindings::kprof_c_ticker_new(cpu.id(), Some(trampoline::<T>)) };
        NonNull::new(ticker).map(Self).ok_or(NoMemory)
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        // SAFETY: By the invariant.
        unsafe { bindings::kprof_c_ticker_free(self.0.as_ptr()) };
    }
}
