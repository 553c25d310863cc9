// SPDX-License-Identifier: GPL-2.0

//! Which CPUs there are, and running on a given one.

use core::ptr;

use kernel::prelude::*;
use kernel::types::NotThreadSafe;

use super::bindings;
use super::context::IrqsOff;

/// One more than the highest id that a CPU can have. There may be holes below it.
pub(crate) fn ids() -> u32 {
    // SAFETY: It has no preconditions.
    unsafe { bindings::kprof_c_cpu_ids() }
}

pub(crate) fn is_online(cpu: u32) -> bool {
    // SAFETY: It takes any number.
    unsafe { bindings::kprof_c_cpu_online(cpu) }
}

/// Runs `f` with interrupts off, and without telling lockdep or a tracer.
///
/// # Safety
///
/// `f` does not sleep, and does not use a `HotplugThread` to change a `PerCpuBox`.
#[inline(always)]
pub(super) unsafe fn with_irqs_off<R>(f: impl FnOnce(&IrqsOff) -> R) -> R {
    // SAFETY: The flags are restored below, and nothing in between returns early.
    let flags = unsafe { bindings::kprof_c_irq_save() };
    // SAFETY: Interrupts are off until `f` has returned, and it cannot keep the token.
    let result = f(unsafe { IrqsOff::assume() });
    // SAFETY: These are the flags saved above.
    unsafe { bindings::kprof_c_irq_restore(flags) };
    result
}

/// Keeps CPUs from coming and going, and hotplug callbacks for them from running.
pub(crate) struct CpusReadGuard(NotThreadSafe);

impl CpusReadGuard {
    pub(crate) fn new() -> Self {
        // SAFETY: The drop unlocks it, on this thread.
        unsafe { bindings::kprof_c_cpus_read_lock() };
        Self(NotThreadSafe)
    }

    /// Runs `f` on `cpu` with interrupts off, and waits for it. False if that CPU is offline.
    ///
    /// # Safety
    ///
    /// `f` does not sleep.
    pub(crate) unsafe fn call<F: FnMut(&IrqsOff) + Send>(&self, cpu: u32, mut f: F) -> bool {
        /// # Safety
        ///
        /// `f` is an `F` that nothing else is using, and interrupts are off.
        unsafe extern "C" fn trampoline<F: FnMut(&IrqsOff)>(f: *mut c_void) {
            // SAFETY: This is the closure below, whose owner waits. Interrupts are off.
            unsafe { (*f.cast::<F>())(IrqsOff::assume()) }
        }
        let (cpu, f) = (cpu as c_int, ptr::from_mut(&mut f).cast());
        // SAFETY: The call waits, so the closure outlives its use.
        unsafe {
            bindings::smp_call_function_single(
                cpu,
                Some(trampoline::<F>),
                f,
                super::series::c_true(),
            ) == 0
        }
    }
}

impl Drop for CpusReadGuard {
    fn drop(&mut self) {
        // SAFETY: `new` locked it, on this thread.
        unsafe { bindings::kprof_c_cpus_read_unlock() };
    }
}
