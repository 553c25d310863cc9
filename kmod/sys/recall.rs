// SPDX-License-Identifier: GPL-2.0

//! A way for an NMI to have its CPU called back the moment that interrupts are on.

use core::ops::Deref;

use kernel::prelude::*;
use kernel::types::Opaque;

use super::bindings;
use super::context::IrqsOff;
use super::cpu::with_irqs_off;
use super::mem::{boxed, NoMemory};

/// # Safety
///
/// The handler does not sleep.
pub(crate) unsafe trait Recalled<T> {
    fn recalled(irqs_off: &IrqsOff, value: &T);
}

#[repr(C)]
struct Inner<T> {
    irq_work: Opaque<bindings::irq_work>,
    value: T,
}

/// # Invariants
///
/// The `irq_work` has been initialised.
pub(crate) struct Recall<T>(KBox<Inner<T>>);

// SAFETY: The irq_work code synchronises all use of that, and the value is only shared.
unsafe impl<T: Send + Sync> Send for Recall<T> {}
// SAFETY: Likewise.
unsafe impl<T: Send + Sync> Sync for Recall<T> {}

impl<T: Sync> Recall<T> {
    pub(crate) fn new<H: Recalled<T>>(value: T) -> Result<Self, NoMemory> {
        /// # Safety
        ///
        /// `irq_work` is the first field of a live [`Inner`].
        unsafe extern "C" fn trampoline<T, H: Recalled<T>>(irq_work: *mut bindings::irq_work) {
            // SAFETY: By the caller's promise; and the handler does not sleep.
            unsafe {
                with_irqs_off(|irqs_off| {
                    H::recalled(irqs_off, &(*irq_work.cast::<Inner<T>>()).value)
                })
            };
        }
        let irq_work = Opaque::zeroed();
        let inner = boxed(Inner { irq_work, value })?;
        // SAFETY: Nothing else knows of it yet.
        unsafe { bindings::kprof_c_init_irq_work(inner.irq_work.get(), Some(trampoline::<T, H>)) };
        Ok(Self(inner))
    }

    pub(crate) fn request(&self) {
        // SAFETY: By the invariant. The box keeps it in place, and the drop waits for it.
        unsafe { bindings::irq_work_queue(self.0.irq_work.get()) };
    }
}

impl<T> Deref for Recall<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

impl<T> Drop for Recall<T> {
    fn drop(&mut self) {
        // SAFETY: By the invariant.
        unsafe { bindings::irq_work_sync(self.0.irq_work.get()) };
    }
}
