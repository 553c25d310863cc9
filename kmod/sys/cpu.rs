// SPDX-License-Identifier: GPL-2.0

//! Which CPUs there are, and running on a given one.

use core::ptr;

use kernel::prelude::*;
use kernel::types::NotThreadSafe;

use super::bindings;
use super::context::{CpuControl, IrqsOff};

/// One more than the highest id that a CPU can have. There may be holes below it.
pub(crate) fn ids() -> u32 {
    // SAFETY: It has no preconditions.
    unsafe { bindings::kprof_c_cpu_ids() }
}

pub(crate) fn is_online(cpu: u32) -> bool {
    // SAFETY: It takes any number.
    unsafe { bindings::kprof_c_cpu_online(cpu) }
}

/// The CPUs that are online, beginning with the one that this thread is on, which is awake.
pub(crate) fn online_from_here() -> impl Iterator<Item = u32> {
    // SAFETY: It has no preconditions.
    let here = unsafe { bindings::kprof_c_this_cpu() };
    Iterator::chain(here..ids(), 0..here).filter(|&cpu| is_online(cpu))
}

/// Whether the administrator has set the CPU apart from the kernel's chores.
pub(crate) fn is_isolated(cpu: u32) -> bool {
    // SAFETY: It takes any number.
    unsafe { bindings::kprof_c_cpu_isolated(cpu) }
}

/// Runs `f` where no other task can take the CPU, whose id it is given. Interrupts stay on.
///
/// # Safety
///
/// `f` does not sleep.
pub(crate) unsafe fn without_preemption<R>(f: impl FnOnce(u32) -> R) -> R {
    // SAFETY: It is undone below, and nothing in between sleeps or returns early.
    let result = f(unsafe { bindings::kprof_c_get_cpu() });
    // SAFETY: This undoes the call above.
    unsafe { bindings::kprof_c_put_cpu() };
    result
}

/// Lets other tasks have this CPU, if any wait for it. It may sleep.
pub(crate) fn cond_resched() {
    // SAFETY: Whatever runs in atomic context has promised not to sleep, and so does not call this.
    unsafe { bindings::kprof_c_cond_resched() };
}

/// Keeps interrupts off, without telling lockdep or a tracer.
pub(super) struct IrqGuard(c_ulong, NotThreadSafe);

impl IrqGuard {
    /// # Safety
    ///
    /// Until it is dropped, nothing sleeps, drops an older guard, or uses a `CpuControl`.
    #[inline(always)]
    pub(super) unsafe fn new() -> Self {
        // SAFETY: The drop restores the flags.
        Self(unsafe { bindings::kprof_c_irq_save() }, NotThreadSafe)
    }

    #[inline(always)]
    pub(super) fn irqs_off(&self) -> &IrqsOff {
        // SAFETY: Interrupts are off while the guard is borrowed.
        unsafe { IrqsOff::assume() }
    }
}

impl Drop for IrqGuard {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: These are the flags that `new` saved, on this CPU.
        unsafe { bindings::kprof_c_irq_restore(self.0) };
    }
}

/// # Safety
///
/// `f` does not sleep, and does not use a `CpuControl`.
#[inline(always)]
pub(super) unsafe fn with_irqs_off<R>(f: impl FnOnce(&IrqsOff) -> R) -> R {
    // SAFETY: By the caller's promise.
    f(unsafe { IrqGuard::new() }.irqs_off())
}

/// Keeps CPUs from coming and going, and hotplug callbacks for them from running.
pub(crate) struct CpusReadGuard(NotThreadSafe);

impl CpusReadGuard {
    pub(crate) fn new() -> Self {
        // SAFETY: The drop unlocks it, on this thread.
        unsafe { bindings::kprof_c_cpus_read_lock() };
        Self(NotThreadSafe)
    }

    /// Lends `f` the control of `cpu`, unless that is offline.
    pub(crate) fn control<R: Send>(
        &self,
        cpu: u32,
        f: impl FnOnce(&CpuControl) -> R + Send,
    ) -> Option<R> {
        // SAFETY: The lock keeps the CPU online, and only a thread that may sleep can have it.
        is_online(cpu).then(|| f(&unsafe { CpuControl::new(cpu) }))
    }
}

impl CpuControl {
    /// Runs `f` on the CPU with interrupts off, and waits for it. No task there can hold it up.
    ///
    /// Gives `None` only if the kernel says that the CPU is offline after all.
    ///
    /// # Safety
    ///
    /// `f` does not sleep.
    pub(crate) unsafe fn call<R: Send>(&self, f: impl FnOnce(&IrqsOff) -> R + Send) -> Option<R> {
        type Call<'a> = &'a mut (dyn FnMut(&IrqsOff) + Send);

        /// # Safety
        ///
        /// `call` is a `Call` that nothing else is using, and interrupts are off.
        unsafe extern "C" fn trampoline(call: *mut c_void) {
            // SAFETY: This is the closure below, whose owner waits. Interrupts are off.
            unsafe { (*call.cast::<Call<'_>>())(IrqsOff::assume()) }
        }
        let (mut f, mut result) = (Some(f), None);
        let mut call: Call<'_> = &mut |irqs_off| result = f.take().map(|f| f(irqs_off));
        // SAFETY: It waits, so the closure outlives its use.
        unsafe {
            bindings::smp_call_function_single(
                self.id() as c_int,
                Some(trampoline),
                ptr::from_mut(&mut call).cast(),
                super::series::c_true(),
            )
        };
        result
    }
}

impl Drop for CpusReadGuard {
    fn drop(&mut self) {
        // SAFETY: `new` locked it, on this thread.
        unsafe { bindings::kprof_c_cpus_read_unlock() };
    }
}
