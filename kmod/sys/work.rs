// SPDX-License-Identifier: GPL-2.0

//! Deferred work, and a way to ask for it from an NMI.

use core::ptr::NonNull;

use kernel::prelude::*;
use kernel::sync::Arc;
use kernel::types::Opaque;

use super::bindings;
use super::mem::{boxed, shared, NoMemory};

pub(crate) trait Work {
    /// Runs in process context.
    fn run();
}

/// Whoever may queue the work has a reference to it. The last one cancels it and waits for it, so
/// that one must not be dropped by the work, nor under a lock that the work takes.
///
/// # Invariants
///
/// It owns what `kprof_c_work_new` gave.
pub(crate) struct DelayedWork(NonNull<bindings::kprof_c_work>);

// SAFETY: The workqueue code synchronises all use of it.
unsafe impl Send for DelayedWork {}
// SAFETY: Likewise.
unsafe impl Sync for DelayedWork {}

impl DelayedWork {
    pub(crate) fn new<W: Work>() -> Result<Arc<Self>, NoMemory> {
        extern "C" fn trampoline<W: Work>() {
            W::run();
        }
        // SAFETY: It may sleep, as this may.
        let work = unsafe { bindings::kprof_c_work_new(Some(trampoline::<W>)) };
        shared(Self(NonNull::new(work).ok_or(NoMemory)?))
    }

    /// Has the work run after `millis` instead of when it was due, on `cpu` if that is online.
    ///
    /// This takes the CPU hotplug lock.
    pub(crate) fn schedule(&self, cpu: Option<u32>, millis: u32) {
        // SAFETY: By the invariant. It takes any number for a CPU.
        unsafe {
            bindings::kprof_c_work_schedule(self.0.as_ptr(), cpu.unwrap_or(u32::MAX), millis)
        };
    }
}

impl Drop for DelayedWork {
    fn drop(&mut self) {
        // SAFETY: By the invariant. Nothing can queue it again.
        unsafe { bindings::kprof_c_work_free(self.0.as_ptr()) };
    }
}

#[repr(C)]
struct IrqWorkInner {
    irq_work: Opaque<bindings::irq_work>,
    work: Arc<DelayedWork>,
    stays: bool,
}

/// Has a [`DelayedWork`] run at once, from any context.
///
/// # Invariants
///
/// The `irq_work` has been initialised.
pub(crate) struct IrqWork(KBox<IrqWorkInner>);

// SAFETY: The irq_work code synchronises all use of it.
unsafe impl Send for IrqWork {}
// SAFETY: Likewise.
unsafe impl Sync for IrqWork {}

impl IrqWork {
    /// If it `stays`, the work runs on the CPU that asks for it, unless that is isolated or keeps
    /// it waiting.
    pub(crate) fn new(work: Arc<DelayedWork>, stays: bool) -> Result<Self, NoMemory> {
        /// # Safety
        ///
        /// `irq_work` is the first field of a live [`IrqWorkInner`].
        unsafe extern "C" fn trampoline(irq_work: *mut bindings::irq_work) {
            // SAFETY: By the caller's promise, and the work's invariant.
            unsafe {
                let inner = &*irq_work.cast::<IrqWorkInner>();
                bindings::kprof_c_work_hasten(inner.work.0.as_ptr(), inner.stays);
            }
        }
        let inner = boxed(IrqWorkInner {
            irq_work: Opaque::zeroed(),
            work,
            stays,
        })?;
        // SAFETY: Nothing else knows of it yet.
        unsafe { bindings::kprof_c_init_irq_work(inner.irq_work.get(), Some(trampoline)) };
        Ok(Self(inner))
    }

    pub(crate) fn queue(&self) {
        // SAFETY: By the invariant. The box keeps it in place, and the drop waits for it.
        unsafe { bindings::irq_work_queue(self.0.irq_work.get()) };
    }
}

impl Drop for IrqWork {
    fn drop(&mut self) {
        // SAFETY: By the invariant.
        unsafe { bindings::irq_work_sync(self.0.irq_work.get()) };
    }
}
