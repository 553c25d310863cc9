// SPDX-License-Identifier: GPL-2.0

//! How a callback that fires on every CPU, such as ftrace's or a tracepoint's, finds its table.

use core::marker::PhantomData;

use super::cpus::CpuWork;
use super::environment::Environment;
use crate::failure::Outcome;
use crate::sys::context::{CpuControl, IrqsOff};
use crate::sys::cpu_local::{InterruptSafe, PerCpuBox};
use crate::sys::mem::boxed;
use crate::sys::sync::Arc;
use crate::sys::task::Task;
use crate::table::filter::TaskFilter;
use crate::table::lane::Lane;

/// What such a callback has on one CPU.
#[repr(align(128))]
pub(super) struct HookCpu<T> {
    pub(super) lane: Lane<T, IrqsOff>,
    /// Whether the run covers this CPU.
    pub(super) covered: bool,
    /// Whether the filter keeps every task. Having this here spares each event a load.
    pub(super) keeps_all: bool,
    filter: Arc<TaskFilter>,
}

// SAFETY: The lane is, and the rest is `Sync`.
unsafe impl<T: Send + 'static> InterruptSafe for HookCpu<T> {}

impl<T> HookCpu<T> {
    #[inline(always)]
    pub(super) fn keeps_current(&self, irqs_off: &IrqsOff) -> bool {
        self.keeps_all || self.filter.keeps(Task::current(irqs_off))
    }
}

/// Keeps a [`HookCpu`] in the per-CPU box `B` of each CPU that takes part.
pub(super) struct Hook<B> {
    every_cpu: bool,
    per_cpu: PhantomData<fn() -> B>,
}

impl<B> Hook<B> {
    pub(super) const COVERED_CPUS: Self = Self {
        every_cpu: false,
        per_cpu: PhantomData,
    };
    /// For what begins on a CPU that the run covers, and may end on any.
    pub(super) const EVERY_CPU: Self = Self {
        every_cpu: true,
        per_cpu: PhantomData,
    };
}

impl<T: Send + 'static, B: PerCpuBox<Value = HookCpu<T>>> CpuWork for Hook<B> {
    type Table = T;
    type Context = IrqsOff;

    fn needs_every_cpu(&self) -> bool {
        self.every_cpu
    }

    fn start(&self, cpu: &CpuControl, run: &Environment, lane: Lane<T, IrqsOff>) -> Outcome {
        let state = boxed(HookCpu {
            lane,
            covered: run.covers(cpu.id()),
            keeps_all: run.filter.keeps_all(),
            filter: run.filter.clone(),
        })?;
        B::replace(cpu, Some(state));
        Ok(())
    }

    fn stop(&self, cpu: &CpuControl) {
        B::replace(cpu, None);
    }
}
