// SPDX-License-Identifier: GPL-2.0

//! What an interrupt found the CPU doing, and handling NMIs.

use core::mem::offset_of;

use kernel::error::to_result;
use kernel::prelude::*;
use kernel::types::Opaque;

use super::bindings::{self, pt_regs};
use super::cpu::Local;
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
pub(crate) struct Interrupt<'a> {
    pub(super) regs: &'a pt_regs,
    local: Local,
}

impl Interrupt<'_> {
    /// # Safety
    ///
    /// `regs` are those of the interrupt being handled, and the value ends before the handler.
    #[inline(always)]
    pub(super) unsafe fn new(regs: *mut pt_regs) -> Self {
        // SAFETY: By the caller's promise; handlers run with interrupts off.
        unsafe {
            Self {
                regs: &*regs,
                local: Local::new(),
            }
        }
    }

    /// A copy, which can be passed in a register.
    #[inline(always)]
    pub(crate) fn again(&self) -> Interrupt<'_> {
        // SAFETY: The copy ends before the original.
        let local = unsafe { Local::new() };
        Interrupt {
            regs: self.regs,
            local,
        }
    }

    #[inline(always)]
    pub(crate) fn local(&self) -> &Local {
        &self.local
    }

    #[inline(always)]
    pub(crate) fn frame(&self) -> Frame {
        Frame {
            ip: self.regs.ip as u64,
            sp: self.regs.sp as u64,
            bp: self.regs.bp as u64,
        }
    }

    #[inline(always)]
    pub(crate) fn in_user_mode(&self) -> bool {
        // The field is in a union in some kernels and not in others, so this goes by its offset.
        let regs = core::ptr::from_ref(self.regs).cast::<u8>();
        // SAFETY: The offset is that of an integer within the registers.
        unsafe { regs.add(REGS_CS as usize).read() & 3 != 0 }
    }

    /// The context bits of interrupted kernel code.
    #[inline(always)]
    pub(crate) fn context(&self) -> u32 {
        const SOFTIRQ: u32 = bindings::KPROF_C_SOFTIRQ_OFFSET;
        const { assert!(SOFTIRQ >> 8 == frame::SOFTIRQ && EFLAGS_IF >> 8 == frame::IRQS_ON) };
        let count = percpu::irq_count();
        // This interrupt, even if it is an NMI, counts as one hard interrupt itself.
        let nested =
            count & (bindings::KPROF_C_HARDIRQ_MASK - bindings::KPROF_C_HARDIRQ_OFFSET) != 0;
        (((count & SOFTIRQ) | (self.regs.flags as u32 & EFLAGS_IF)) >> 8)
            | if nested { frame::HARDIRQ } else { 0 }
    }
}

pub(crate) trait NmiHandler {
    /// Runs for every NMI on every CPU, and never inside itself. True claims the NMI.
    fn handle(interrupt: Interrupt<'_>) -> bool;
}

/// A handler that runs before all others. There is at most one, as the kernel knows it by name.
pub(crate) struct NmiRegistration {
    _action: KBox<Opaque<bindings::nmiaction>>,
}

// SAFETY: It offers nothing but its drop, which any thread may run.
unsafe impl Send for NmiRegistration {}
// SAFETY: Likewise.
unsafe impl Sync for NmiRegistration {}

const NAME: &CStr = c"kprof";

impl NmiRegistration {
    /// Needs the counters' reservation, which shows that no other registration exists, and which
    /// must outlive this one.
    pub(crate) fn new<H: NmiHandler>(_: &super::pmu::Reservation) -> Result<Self> {
        /// # Safety
        ///
        /// `regs` are those of the NMI that is being handled.
        unsafe extern "C" fn trampoline<H: NmiHandler>(_: c_uint, regs: *mut pt_regs) -> c_int {
            // SAFETY: The kernel passes the NMI's registers.
            H::handle(unsafe { Interrupt::new(regs) }).into()
        }
        let action = KBox::new(Opaque::<bindings::nmiaction>::zeroed(), GFP_KERNEL)?;
        let raw = action.get();
        // SAFETY: Zeroes are a valid `nmiaction`, and the box keeps it in place while registered.
        to_result(unsafe {
            let list = &raw mut (*raw).list;
            *list = bindings::list_head {
                next: list,
                prev: list,
            };
            (*raw).handler = Some(trampoline::<H>);
            (*raw).flags = bindings::NMI_FLAG_FIRST as c_ulong;
            (*raw).name = NAME.as_char_ptr();
            bindings::__register_nmi_handler(bindings::NMI_LOCAL, raw)
        })?;
        Ok(Self { _action: action })
    }
}

impl Drop for NmiRegistration {
    fn drop(&mut self) {
        // SAFETY: It removes our action, and waits for running handlers before the box is freed.
        unsafe { bindings::unregister_nmi_handler(bindings::NMI_LOCAL, NAME.as_char_ptr()) };
    }
}
