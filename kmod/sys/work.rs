// SPDX-License-Identifier: GPL-2.0

//! The module's one piece of deferred work, and a way to ask for it from an NMI.

use kernel::types::Opaque;

use super::bindings;

struct Work(Opaque<bindings::delayed_work>);

// SAFETY: The workqueue code synchronises all use of it.
unsafe impl Sync for Work {}

static WORK: Work = Work(Opaque::uninit());

pub(crate) trait Task {
    /// Runs in process context, and never twice at once.
    fn run();
}

/// Owns the work. Its drop cancels the work and waits for it, even if it has queued itself again.
/// Whatever else may ask for the work must be gone by then.
pub(crate) struct DelayedWork(());

impl DelayedWork {
    /// # Safety
    ///
    /// This is called once, and before any other function of this file.
    pub(crate) unsafe fn new<T: Task>() -> Self {
        extern "C" fn trampoline<T: Task>(_: *mut bindings::work_struct) {
            T::run();
        }
        // SAFETY: Nothing else uses the work yet.
        unsafe { bindings::kprof_c_init_delayed_work(WORK.0.get(), Some(trampoline::<T>)) };
        Self(())
    }
}

impl Drop for DelayedWork {
    fn drop(&mut self) {
        // SAFETY: `new` set up the work.
        unsafe { bindings::cancel_delayed_work_sync(WORK.0.get()) };
    }
}

/// Has the work run within `millis`, unless it is due already.
pub(crate) fn run_after(millis: u32) {
    // SAFETY: The work was set up first.
    unsafe { bindings::kprof_c_queue_work(WORK.0.get(), millis) };
}

/// Has the work run at once, from any context.
pub(crate) struct IrqWork(Opaque<bindings::irq_work>);

// SAFETY: The irq_work code synchronises all use of it.
unsafe impl Send for IrqWork {}
// SAFETY: Likewise.
unsafe impl Sync for IrqWork {}

impl IrqWork {
    pub(crate) fn new() -> Self {
        extern "C" fn rung(_: *mut bindings::irq_work) {
            // SAFETY: The work was set up first.
            unsafe { bindings::kprof_c_hasten_work(WORK.0.get()) };
        }
        let work = Opaque::zeroed();
        // SAFETY: It only fills in the structure, which does not point to itself.
        unsafe { bindings::kprof_c_init_irq_work(work.get(), Some(rung)) };
        Self(work)
    }

    /// # Safety
    ///
    /// The doorbell does not move again.
    pub(crate) unsafe fn ring(&self) {
        // SAFETY: It stays in place, and its drop waits for it.
        unsafe { bindings::irq_work_queue(self.0.get()) };
    }
}

impl Drop for IrqWork {
    fn drop(&mut self) {
        // SAFETY: It was set up by `new`.
        unsafe { bindings::irq_work_sync(self.0.get()) };
    }
}
