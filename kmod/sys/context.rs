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

/// This thread may sleep, and a certain CPU stays online. The thread need not be on that CPU.
///
/// It is only lent, to closures that are [`Send`] and to callbacks that are [`Sync`]. So a value
/// that is not `Send`, and was made with one of these, never meets another CPU's.
pub(crate) struct CpuControl {
    cpu: u32,
    not_send: NotSend,
}

impl CpuControl {
    /// # Safety
    ///
    /// All of the above holds for as long as the value lasts.
    pub(super) unsafe fn new(cpu: u32) -> Self {
        Self {
            cpu,
            not_send: PhantomData,
        }
    }

    pub(crate) fn id(&self) -> u32 {
        self.cpu
    }
}
