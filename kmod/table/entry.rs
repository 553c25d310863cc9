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
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub(crate) struct Detail(u32);

impl Detail {
    /// Set in every detail, so that none matches an empty entry.
    const USED: u32 = 0x8;
    const TASK: u32 = 0xfff0;
    const STACK: u32 = 0xffff_0000;

    pub(crate) const NONE: Self = Self(0);
    pub(crate) const MAX_TASKS: usize = 1 << 12;
    pub(crate) const MAX_STACKS: usize = 1 << 16;

    pub(crate) const fn of_task(task: u16) -> Self {
        Self(Self::USED | (((task as u32) << 4) & Self::TASK))
    }

    #[inline(always)]
    pub(crate) fn in_context(self, context: u32) -> Self {
        Self(self.0 | context)
    }

    #[inline(always)]
    pub(crate) fn with_stack(self, stack: u16) -> Self {
        Self(self.0 | (u32::from(stack) << 16))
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
        let level = match (self.0 & HARDIRQ, self.0 & SOFTIRQ) {
            (0, 0) => KPROF_CONTEXT_TASK,
            (0, _) => KPROF_CONTEXT_SOFTIRQ,
            _ => KPROF_CONTEXT_HARDIRQ,
        };
        level
            | if self.0 & IRQS_ON == 0 {
                KPROF_CONTEXT_IRQS_OFF
            } else {
                0
            }
    }

    #[inline(always)]
    pub(crate) fn bits(self) -> u32 {
        self.0
    }

    pub(crate) fn task(self) -> u16 {
        ((self.0 & Self::TASK) >> 4) as u16
    }

    pub(crate) fn stack(self) -> u16 {
        (self.0 >> 16) as u16
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Entry {
    pub(crate) location: Location,
    pub(crate) detail: Detail,
    unused: u32,
    /// The weight and the interrupts.
    pub(crate) sums: [u64; 2],
}

// SAFETY: Integers that fill 32 bytes.
unsafe impl Plain for Entry {}

#[inline(always)]
pub(crate) fn hash(location: Location, detail: Detail) -> u64 {
    mix(0, location.0 ^ (u64::from(detail.0) << 28))
}
