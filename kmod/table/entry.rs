// SPDX-License-Identifier: GPL-2.0

//! One entry of a CPU's table: its key and its sums.

use crate::image::frame::{HARDIRQ, IRQS_ON, SOFTIRQ};
use crate::image::location::Location;
use crate::util::abi::{
    KPROF_CONTEXT_HARDIRQ, KPROF_CONTEXT_IRQS_OFF, KPROF_CONTEXT_SOFTIRQ, KPROF_CONTEXT_TASK,
};
use crate::util::hash::mix;
use crate::util::plain::Plain;

/// What sets samples at one location apart: a context, and numbers of a task and a stack.
///
/// The context has the lower half to itself, so that its bits need no packing.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub(crate) struct Detail(u64);

impl Detail {
    /// Set in every detail, so that none matches an empty entry.
    const USED: u64 = 1 << 35;
    const TASK_AT: u32 = 36;
    const STACK_AT: u32 = 48;
    const TASK: u64 = (Self::MAX_TASKS as u64 - 1) << Self::TASK_AT;
    const STACK: u64 = (Self::MAX_STACKS as u64 - 1) << Self::STACK_AT;

    pub(crate) const NONE: Self = Self(0);
    pub(crate) const MAX_TASKS: usize = 1 << 12;
    pub(crate) const MAX_STACKS: usize = 1 << 16;

    pub(crate) const fn of_task(task: u16) -> Self {
        Self(Self::USED | (((task as u64) << Self::TASK_AT) & Self::TASK))
    }

    #[inline(always)]
    pub(crate) fn in_context(self, context: u32) -> Self {
        Self(self.0 | u64::from(context))
    }

    #[inline(always)]
    pub(crate) fn with_stack(self, stack: u16) -> Self {
        Self(self.0 | (u64::from(stack) << Self::STACK_AT))
    }

    pub(crate) fn with_task(self, task: u16) -> Self {
        Self(self.without_task().0 | Self::of_task(task).0)
    }

    pub(crate) fn without_stack(self) -> Self {
        Self(self.0 & !Self::STACK)
    }

    pub(crate) fn without_task(self) -> Self {
        Self(self.0 & !Self::TASK)
    }

    /// The `enum kprof_context` of a sample in the kernel.
    pub(crate) fn context(self) -> u32 {
        let context = self.0 as u32;
        let level = match (context & HARDIRQ, context & SOFTIRQ) {
            (0, 0) => KPROF_CONTEXT_TASK,
            (0, _) => KPROF_CONTEXT_SOFTIRQ,
            _ => KPROF_CONTEXT_HARDIRQ,
        };
        level
            | if context & IRQS_ON == 0 {
                KPROF_CONTEXT_IRQS_OFF
            } else {
                0
            }
    }

    #[inline(always)]
    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    pub(crate) fn task(self) -> u16 {
        ((self.0 & Self::TASK) >> Self::TASK_AT) as u16
    }

    pub(crate) fn stack(self) -> u16 {
        (self.0 >> Self::STACK_AT) as u16
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Entry {
    pub(crate) location: Location,
    pub(crate) detail: Detail,
    /// The weight and the interrupts.
    pub(crate) sums: [u64; 2],
}

// SAFETY: Integers that fill 32 bytes.
unsafe impl Plain for Entry {}

#[inline(always)]
pub(crate) fn hash(location: Location, detail: Detail) -> u64 {
    mix(0, location.0.wrapping_add(detail.0))
}
