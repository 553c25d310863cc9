// SPDX-License-Identifier: GPL-2.0

//! Data that belongs to one CPU, which its interrupt handlers use without a lock.

use core::cell::UnsafeCell;
use core::ptr::{self, NonNull};

use super::context::{CpuControl, InNmi, IrqsOff};
use super::prelude::KBox;

/// What [`Sync`] is between CPUs, between the contexts of one CPU.
///
/// # Safety
///
/// Shared references may be used at once by handlers that interrupt each other. A thread on another
/// CPU may make the value and drop it.
pub(crate) unsafe trait InterruptSafe: 'static {}

/// A box that each CPU has or lacks for itself. `per_cpu_box!` declares one.
///
/// Only that CPU's handlers borrow the value, so it need not be [`Sync`].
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
        // SAFETY: The pointer is null or a box that `replace` leaked, and only that takes it back,
        // in an IPI. This CPU serves none while the token lasts. Nor can this code call `replace`
        // itself, since it is a handler or a closure that is `Send`, and so has no `CpuControl`.
        unsafe { Self::load().as_ref() }
    }

    /// Runs `f` on the CPU, with interrupts off, if that has a value.
    ///
    /// # Safety
    ///
    /// `f` does not sleep.
    unsafe fn call<R: Send>(
        cpu: &CpuControl,
        f: impl FnOnce(&Self::Value, &IrqsOff) -> R + Send,
    ) -> Option<R> {
        // SAFETY: By the caller's promise.
        unsafe { cpu.call(|irqs_off| Some(f(Self::get(irqs_off)?, irqs_off))) }.flatten()
    }

    /// Once this returns, no handler has the old value. The exchange is an IPI, which interrupts
    /// none of them, and any NMI that interrupts it ends first.
    fn replace(cpu: &CpuControl, new: Option<KBox<Self::Value>>) -> Option<KBox<Self::Value>>
    where
        Self::Value: InterruptSafe,
    {
        let new = new.map_or(ptr::null_mut(), KBox::into_raw) as usize;
        let exchange = |_: &IrqsOff| {
            let old = Self::load() as usize;
            // SAFETY: This is `replace`.
            unsafe { Self::store(new as *mut Self::Value) };
            old
        };
        // SAFETY: The exchange does not sleep.
        let unused = unsafe { cpu.call(exchange) }.unwrap_or(new) as *mut Self::Value;
        // SAFETY: It was leaked by this call or an earlier one, and no CPU can reach it.
        NonNull::new(unused).map(|unused| unsafe { KBox::from_raw(unused.as_ptr()) })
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
