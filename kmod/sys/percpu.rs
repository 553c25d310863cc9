// SPDX-License-Identifier: GPL-2.0

//! The per-CPU variables that every sample reads.
//!
//! Calling `helpers.c` for these would cost a fifth of the handler, mostly in saved registers. So
//! where they are plain loads through GS, they are made here.

use kernel::prelude::*;

use super::bindings;

macro_rules! read {
    ($variable:literal, $offset:expr, $helper:expr) => {{
        let value: usize;
        // SAFETY: The variable is a per-CPU one that holds a word, or at least the bits that are
        // used, at this offset, and reading it changes nothing. The helper does just the same.
        unsafe {
            #[cfg(all(CONFIG_SMP, not(CONFIG_PREEMPT_RT)))]
            core::arch::asm!(
                concat!("mov {}, qword ptr gs:[rip + ", $variable, " + {}]"),
                out(reg) value,
                const $offset,
                options(readonly, nostack, preserves_flags),
            );
            #[cfg(not(all(CONFIG_SMP, not(CONFIG_PREEMPT_RT))))]
            {
                value = $helper as usize;
            }
        }
        value
    }};
}

#[inline(always)]
pub(super) fn current() -> *mut bindings::task_struct {
    read!("current_task", 0, bindings::kprof_c_current()) as *mut bindings::task_struct
}

/// The NMI, hard and soft interrupt counts. Other bits may be set too.
#[inline(always)]
pub(super) fn irq_count() -> u32 {
    read!("__preempt_count", 0, bindings::kprof_c_irq_count()) as u32
}

#[inline(always)]
pub(super) fn slot<const N: usize>() -> *mut c_void {
    const { assert!(N < bindings::KPROF_C_SLOTS as usize) };
    read!("kprof_c_slots", N * 8, bindings::kprof_c_slot(N)) as *mut c_void
}
