// SPDX-License-Identifier: GPL-2.0

//! Tokens that prove where code is running. Only `sys` makes them, and none can leave its thread.
//!
//! No token proves that code may sleep. Instead, every way to have code run with interrupts off is
//! an `unsafe` function or trait, whose condition is that the code does not sleep.

use core::marker::PhantomData;

type NotSend = PhantomData<*mut ()>;

/// Interrupts are off on this CPU, which is also an RCU read-side section.
pub(crate) struct IrqsOff(NotSend);

impl IrqsOff {
    /// # Safety
    ///
    /// Interrupts stay off for all of `'a`.
    #[inline(always)]
    pub(super) unsafe fn assume<'a>() -> &'a Self {
        &Self(PhantomData)
    }
}

/// This CPU is handling an NMI. NMIs do not nest, so a CPU has at most one of these.
pub(crate) struct InNmi(NotSend);

impl InNmi {
    /// # Safety
    ///
    /// This is an NMI, which lasts as long as the value, and has no other.
    #[inline(always)]
    pub(super) unsafe fn new() -> Self {
        Self(PhantomData)
    }
}

/// This is a CPU's hotplug thread, which stays on that CPU and may sleep. It is no RCU reader.
pub(crate) struct HotplugThread {
    cpu: u32,
    not_send: NotSend,
}

impl HotplugThread {
    /// # Safety
    ///
    /// This is the hotplug thread of `cpu`, which has no other such value.
    pub(super) unsafe fn new(cpu: u32) -> Self {
        Self {
            cpu,
            not_send: PhantomData,
        }
    }

    pub(crate) fn cpu(&self) -> u32 {
        self.cpu
    }
}
