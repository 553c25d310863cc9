// SPDX-License-Identifier: GPL-2.0

//! The per-CPU variables that every sample reads.
//!
//! Calling `helpers.c` for these would cost a fifth of the handler, mostly in saved registers. So
//! where they are plain loads through GS, they are made here.

use super::bindings;

/// Loads `$register`'s worth from the variable at `$offset`: `r` for a word, and `e` for half of
/// one.
macro_rules! read {
    ($register:literal, $variable:expr, $offset:expr, $helper:expr) => {{
        let value: usize;
        // SAFETY: The variable is a per-CPU one that has this many bytes at this offset, and
        // reading it changes nothing. The helper does just the same.
        unsafe {
            #[cfg(CONFIG_SMP)]
            core::arch::asm!(
                concat!("mov {:", $register, "}, gs:[rip + ", $variable, " + {}]"),
                out(reg) value,
                const $offset,
                options(readonly, nostack, preserves_flags),
            );
            #[cfg(not(CONFIG_SMP))]
            {
                value = $helper as usize;
            }
        }
        value
    }};
}

#[inline(always)]
pub(super) fn current() -> *mut bindings::task_struct {
    read!(
        "r",
        super::series::hot_variable!("current_task"),
        bindings::KPROF_C_CURRENT_OFFSET,
        bindings::kprof_c_current()
    ) as *mut bindings::task_struct
}

/// The NMI, hard and soft interrupt counts. Other bits may be set too.
#[inline(always)]
pub(super) fn irq_count() -> u32 {
    let count = read!(
        "e",
        super::series::hot_variable!("__preempt_count"),
        bindings::KPROF_C_PREEMPT_OFFSET,
        bindings::kprof_c_preempt_count()
    ) as u32;
    // A real-time kernel can preempt soft interrupts, so it counts those in the task.
    #[cfg(CONFIG_PREEMPT_RT)]
    // SAFETY: The current task lives, and only its own CPU writes the field.
    let count =
        count | unsafe { (&raw const (*current()).softirq_disable_cnt).read_volatile() } as u32;
    count
}

/// Declares a type that implements `PerCpuBox`, with a per-CPU variable of its own.
macro_rules! per_cpu_box {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident($value:ty);) => {
        $(#[$attribute])*
        $visibility struct $name;

        const _: () = {
            // This is what DEFINE_PER_CPU() does. The loader gives each CPU a copy of the section.
            #[cfg_attr(CONFIG_SMP, link_section = ".data..percpu")]
            static mut POINTER: usize = 0;

            // SAFETY: Nothing outside this block can name the variable.
            unsafe impl $crate::sys::cpu_local::PerCpuBox for $name {
                type Value = $value;

                #[inline(always)]
                fn load() -> *mut $value {
                    let value: usize;
                    // SAFETY: This reads this CPU's copy of the variable.
                    unsafe {
                        core::arch::asm!(
                            concat!("mov {}, ", $crate::sys::percpu::segment!(), "[rip + {}]"),
                            out(reg) value,
                            sym POINTER,
                            options(readonly, nostack, preserves_flags),
                        )
                    };
                    value as *mut $value
                }

                unsafe fn store(value: *mut $value) {
                    // SAFETY: This writes this CPU's copy of the variable.
                    unsafe {
                        core::arch::asm!(
                            concat!("mov ", $crate::sys::percpu::segment!(), "[rip + {}], {}"),
                            sym POINTER,
                            in(reg) value as usize,
                            options(nostack, preserves_flags),
                        )
                    };
                }
            }
        };
    };
}
pub(crate) use per_cpu_box;

/// The prefix of an access to a per-CPU variable. With one CPU, those are ordinary variables.
#[cfg(CONFIG_SMP)]
macro_rules! segment {
    () => {
        "gs:"
    };
}
#[cfg(not(CONFIG_SMP))]
macro_rules! segment {
    () => {
        ""
    };
}
pub(crate) use segment;
