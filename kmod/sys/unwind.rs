// SPDX-License-Identifier: GPL-2.0

//! The kernel's unwinder, and stacks for kprof's own to read.

use core::arch::asm;
use core::marker::PhantomData;
use core::ptr;

use kernel::prelude::*;

use super::bindings::{self, unwind_state};
use super::context::IrqsOff;
use super::interrupt::Interrupt;
use super::task::Task;
use super::vmlinux::is_code;
use crate::image::frame::{Stack, REGS_CS};
use crate::util::abi::{KPROF_STACK_BROKEN, KPROF_STACK_ROOT};

#[cfg(not(any(CONFIG_UNWINDER_ORC, CONFIG_UNWINDER_FRAME_POINTER)))]
compile_error!("kprof needs a kernel with the ORC or the frame-pointer unwinder");

/// # Invariants
///
/// During `'a`, a word can be read at `start` plus anything less than `starts`.
#[derive(Clone, Copy)]
pub(crate) struct KernelStack<'a> {
    start: u64,
    starts: u64,
    lifetime: PhantomData<&'a ()>,
}

impl<'a> KernelStack<'a> {
    pub(crate) const NONE: Self = Self {
        start: 0,
        starts: 0,
        lifetime: PhantomData,
    };

    #[inline(always)]
    pub(crate) fn of_task(task: Task<'a>) -> Self {
        // INVARIANT: By the task's own.
        Self {
            start: task.stack(),
            starts: u64::from(bindings::KPROF_C_THREAD_SIZE) - 7,
            lifetime: PhantomData,
        }
    }
}

impl Stack for KernelStack<'_> {
    #[inline(always)]
    fn read(&self, address: u64) -> Option<u64> {
        if address.wrapping_sub(self.start) >= self.starts {
            return None;
        }
        // SAFETY: By the invariant.
        Some(unsafe { stack_word(address) })
    }
}

/// A damaged stack can lead to any of its bytes, so neither Rust nor KASAN may judge this load.
///
/// # Safety
///
/// The eight bytes at `address` are on a mapped stack.
#[inline(always)]
unsafe fn stack_word(address: u64) -> u64 {
    let word;
    // SAFETY: By the caller's promise.
    unsafe {
        asm!("mov {}, qword ptr [{}]", lateout(reg) word, in(reg) address, options(readonly, nostack, preserves_flags))
    };
    word
}

/// Whether kretprobes or the graph tracer have replaced return addresses on the task's stack.
#[inline(always)]
pub(crate) fn has_return_hooks(task: Task<'_>) -> bool {
    // SAFETY: It reads fields of a live task.
    unsafe { bindings::kprof_c_has_return_hooks(task.as_ptr()) }
}

/// A walk by the kernel's unwinder, which checks every address that it reads.
pub(crate) struct Walk<'a>(unwind_state, PhantomData<&'a ()>);

impl<'a> Walk<'a> {
    /// Starts at the caller of the interrupted code.
    pub(crate) fn of_interrupt(interrupt: Interrupt<'a>) -> Self {
        Self::new(Task::current(interrupt.irqs_off()), interrupt.regs)
    }

    /// Starts where a task that is about to run left the CPU.
    pub(crate) fn of_waiting(task: Task<'a>) -> Self {
        Self::new(task, ptr::null())
    }

    fn new(task: Task<'a>, regs: *const bindings::pt_regs) -> Self {
        let mut state = unwind_state::default();
        // SAFETY: The task and its stack, and the registers if any, outlive the walk.
        unsafe { bindings::kprof_c_unwind_start(&mut state, task.as_ptr(), regs.cast_mut()) };
        Self(state, PhantomData)
    }

    /// An address inside the next calling or interrupted instruction, or the
    /// `enum kprof_stack_end` that says why there is none.
    pub(crate) fn next(&mut self) -> Result<u64, u32> {
        let state = &mut self.0;
        if state.stack_info.type_ == bindings::STACK_TYPE_UNKNOWN {
            return Err(if state.error {
                KPROF_STACK_BROKEN
            } else {
                KPROF_STACK_ROOT
            });
        }
        let cs = (state.regs as u64).wrapping_add(REGS_CS);
        // SAFETY: The unwinder has checked that at least the hardware's frame is on a stack.
        if !state.regs.is_null() && unsafe { stack_word(cs) } & 3 != 0 {
            return Err(KPROF_STACK_ROOT);
        }
        // SAFETY: The walk has been started.
        let ip = unsafe { bindings::unwind_get_return_address(state) } as u64;
        if ip == 0 {
            return Err(KPROF_STACK_BROKEN);
        }
        #[cfg(CONFIG_UNWINDER_ORC)]
        let exact = state.signal;
        #[cfg(not(CONFIG_UNWINDER_ORC))]
        let exact = !state.regs.is_null();
        // The flag is also set by a guess that turns out right. Only the last step's counts.
        state.error = false;
        // SAFETY: The walk has been started.
        unsafe { bindings::unwind_next_frame(state) };
        Ok(if exact { ip } else { ip.wrapping_sub(1) })
    }

    /// This CPU's interrupt stack, if the walk is on it. Its address is not exported.
    pub(crate) fn interrupt_stack(&self) -> Option<KernelStack<'static>> {
        let info = &self.0.stack_info;
        let (start, end) = (info.begin as u64, info.end as u64);
        // INVARIANT: A CPU's interrupt stack is never unmapped.
        (info.type_ == bindings::STACK_TYPE_IRQ).then(|| KernelStack {
            start,
            starts: end.saturating_sub(start).saturating_sub(7),
            lifetime: PhantomData,
        })
    }
}

/// Whether `address`, for which kallsyms has no name, is in an ftrace trampoline.
///
/// The other nameless code is kprobes' copied instructions. The ORC unwinder has rules for
/// trampolines and none for those, so this asks it for one step from a made-up frame.
#[inline(never)]
pub(crate) fn is_ftrace_trampoline(irqs_off: &IrqsOff, address: u64) -> bool {
    if !cfg!(CONFIG_UNWINDER_ORC) || !is_code(address) {
        return false;
    }
    let frame = core::hint::black_box([0_u64; 32]);
    let regs = bindings::pt_regs {
        ip: address as c_ulong,
        sp: frame.as_ptr() as c_ulong,
        ..Default::default()
    };
    !Walk::new(Task::current(irqs_off), &regs).0.error
}
