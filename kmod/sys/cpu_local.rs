// SPDX-License-Identifier: GPL-2.0

//! Data that belongs to one CPU, which its interrupt handlers use without a lock.

use core::cell::UnsafeCell;
use core::ptr::{self, NonNull};
use core::sync::atomic::{compiler_fence, Ordering};

use super::context::{HotplugThread, InNmi, IrqsOff};
use super::prelude::KBox;

/// What [`Sync`] is between CPUs, between the contexts of one CPU.
///
/// # Safety
///
/// Shared references may be used at once by a thread and by the handlers that interrupt it.
pub(crate) unsafe trait InterruptSafe: 'static {}

/// A box that each CPU has or lacks for itself. `per_cpu_box!` declares one.
///
/// The value never leaves its CPU, so it need not be [`Send`].
///
/// # Safety
///
/// [`Self::load`] and [`Self::store`] access a per-CPU pointer that nothing else does, in one
/// instruction each. It is null at first.
pub(crate) unsafe trait PerCpuBox: 'static {
    type Value;

    fn load() -> *mut Self::Value;

    /// # Safety
    ///
    /// Only [`Self::replace`] calls this.
    unsafe fn store(value: *mut Self::Value);

    #[inline(always)]
    fn get(_: &IrqsOff) -> Option<&Self::Value> {
        // SAFETY: The pointer is null or a box that `replace` leaked. Only this CPU's hotplug
        // thread takes it back. That cannot preempt this, and its token cannot be brought into code
        // that has interrupts off, since such code is a handler or a closure that is `Send`.
        unsafe { Self::load().as_ref() }
    }

    fn get_own(_: &HotplugThread) -> Option<&Self::Value> {
        // SAFETY: Taking the box back needs a unique borrow of the token that this has borrowed.
        unsafe { Self::load().as_ref() }
    }

    /// Once this returns, no handler has the old value: they all run to their end before the
    /// thread that they interrupt goes on.
    fn replace(_: &mut HotplugThread, new: Option<KBox<Self::Value>>) -> Option<KBox<Self::Value>>
    where
        Self::Value: InterruptSafe,
    {
        let old = Self::load();
        // The fences order the values' accesses against this CPU's own interrupts.
        compiler_fence(Ordering::SeqCst);
        // SAFETY: This is `replace`.
        unsafe { Self::store(new.map_or(ptr::null_mut(), KBox::into_raw)) };
        compiler_fence(Ordering::SeqCst);
        // SAFETY: It was leaked by an earlier call, and is now out of reach.
        NonNull::new(old).map(|old| unsafe { KBox::from_raw(old.as_ptr()) })
    }
}

/// A value that only NMIs use. It is not [`Sync`], so they are those of one CPU.
pub(crate) struct NmiCell<T>(UnsafeCell<T>);

impl<T> NmiCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    #[inline(always)]
    pub(crate) fn get<'a>(&'a self, _: &'a mut InNmi) -> &'a mut T {
        // SAFETY: Every borrow of the value is a unique borrow of this CPU's one token.
        unsafe { &mut *self.0.get() }
    }
}
