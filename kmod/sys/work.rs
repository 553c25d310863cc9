// SPDX-License-Identifier: GPL-2.0

//! Deferred work, and a way to ask for it from an NMI.

use kernel::prelude::*;
use kernel::sync::Arc;
use kernel::types::Opaque;

use super::bindings;
use super::mem::{boxed, shared, NoMemory};

pub(crate) trait Work {
    /// Runs in process context, and never twice at once.
    fn run();
}

/// Whoever may queue the work has a reference to it. The last one cancels it and waits for it, so
/// that one must not be dropped by the work, nor under a lock that the work takes.
///
/// # Invariants
///
/// The structure has been initialised in its box.
pub(crate) struct DelayedWork(KBox<Opaque<bindings::delayed_work>>);

// SAFETY: The workqueue code synchronises all use of it.
unsafe impl Send for DelayedWork {}
// SAFETY: Likewise.
unsafe impl Sync for DelayedWork {}

impl DelayedWork {
    pub(crate) fn new<W: Work>() -> Result<Arc<Self>, NoMemory> {
        extern "C" fn trampoline<W: Work>(_: *mut bindings::work_struct) {
            W::run();
        }
        let work = boxed(Opaque::uninit())?;
        // SAFETY: Nothing else knows of it yet, and the box keeps it in place.
        unsafe { bindings::kprof_c_init_delayed_work(work.get(), Some(trampoline::<W>)) };
        shared(Self(work))
    }

    /// Has the work run within `millis`, unless it is due already.
    pub(crate) fn queue(&self, millis: u32) {
        // SAFETY: By the invariant.
        unsafe { bindings::kprof_c_queue_work(self.0.get(), millis) };
    }
}

impl Drop for DelayedWork {
    fn drop(&mut self) {
        // SAFETY: By the invariant. Nothing can queue it again.
        unsafe { bindings::cancel_delayed_work_sync(self.0.get()) };
    }
}

#[repr(C)]
struct IrqWorkInner {
    irq_work: Opaque<bindings::irq_work>,
    work: Arc<DelayedWork>,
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
    pub(crate) fn new(work: Arc<DelayedWork>) -> Result<Self, NoMemory> {
        /// # Safety
        ///
        /// `irq_work` is the first field of a live [`IrqWorkInner`].
        unsafe extern "C" fn trampoline(irq_work: *mut bindings::irq_work) {
            // SAFETY: By the caller's promise, and the work's invariant.
            unsafe {
                let inner = &*irq_work.cast::<IrqWorkInner>();
                bindings::kprof_c_hasten_work(inner.work.0.get());
            }
        }
        let inner = boxed(IrqWorkInner {
            irq_work: Opaque::zeroed(),
            work,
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
