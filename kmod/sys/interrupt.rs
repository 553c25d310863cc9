// SPDX-License-Identifier: GPL-2.0

//! What an interrupt found the CPU doing.

use core::mem::offset_of;

use kernel::types::NotThreadSafe;

use super::bindings::{self, pt_regs};
use super::context::IrqsOff;
use super::percpu;
use crate::image::frame::{self, Frame, REGS_BP, REGS_CS, REGS_IP, REGS_SP};

const _: () = assert!(
    offset_of!(pt_regs, bp) as u64 == REGS_BP
        && offset_of!(pt_regs, ip) as u64 == REGS_IP
        && bindings::KPROF_C_REGS_CS as u64 == REGS_CS
        && offset_of!(pt_regs, sp) as u64 == REGS_SP
);

const EFLAGS_IF: u32 = 1 << 9;

/// The NMI or hard interrupt that is being handled.
///
/// # Invariants
///
/// Interrupts are off for all of `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Interrupt<'a> {
    pub(super) regs: &'a pt_regs,
    not_send: NotThreadSafe,
}

impl<'a> Interrupt<'a> {
    /// # Safety
    ///
    /// `regs` are those of the interrupt being handled, and `'a` ends before the handler.
    #[inline(always)]
    pub(super) unsafe fn new(regs: *mut pt_regs) -> Self {
        // INVARIANT: Handlers run with interrupts off.
        Self {
            // SAFETY: By the caller's promise.
            regs: unsafe { &*regs },
            not_send: NotThreadSafe,
        }
    }

    #[inline(always)]
    pub(crate) fn irqs_off(self) -> &'a IrqsOff {
        // SAFETY: By the invariant.
        unsafe { IrqsOff::assume() }
    }

    #[inline(always)]
    pub(crate) fn frame(self) -> Frame {
        Frame {
            ip: self.regs.ip as u64,
            sp: self.regs.sp as u64,
            bp: self.regs.bp as u64,
        }
    }

    #[inline(always)]
    pub(crate) fn in_user_mode(self) -> bool {
        // The field is in a union in some kernels and not in others, so this goes by its offset.
        let regs = core::ptr::from_ref(self.regs).cast::<u8>();
        // SAFETY: The offset is that of an integer within the registers.
        unsafe { regs.add(REGS_CS as usize).read() & 3 != 0 }
    }

    /// The context bits of interrupted kernel code.
    #[inline(always)]
    pub(crate) fn context(self) -> u32 {
        // This interrupt, even if it is an NMI, counts as one hard interrupt itself.
        const NESTED: u32 = bindings::KPROF_C_HARDIRQ_MASK - bindings::KPROF_C_HARDIRQ_OFFSET;
        const {
            assert!(bindings::KPROF_C_SOFTIRQ_OFFSET == frame::SOFTIRQ);
            assert!(EFLAGS_IF == frame::IRQS_ON && NESTED & !frame::HARDIRQ == 0);
        };
        (percpu::irq_count() & (NESTED | frame::SOFTIRQ)) | (self.regs.flags as u32 & EFLAGS_IF)
    }
}
