// SPDX-License-Identifier: GPL-2.0

//! What a probe is to the run that has it.

use super::cpus::ProbeCpus;
use super::environment::Environment;
use super::tables::DrainScope;
use crate::failure::{Outcome, Text};
use crate::plan::flags::Source;
use crate::plan::Uses;
use crate::sys::atomic::AtomicU64;
use crate::sys::module::ModuleRef;
use crate::sys::prelude::*;
use crate::sys::sync::Arc;
use crate::totals::Totals;
use crate::util::abi::kprof_config;

/// A probe as a preset names it.
pub(crate) struct ProbeKind {
    pub(super) uses: Uses,
    /// Checks all that can be checked while another run is going, so that bad input leaves that run
    /// alone. Nothing may count yet.
    pub(super) prepare: fn(&kprof_config) -> Outcome<KBox<dyn Probe>>,
}

/// Something that fills a table on each CPU. Its drop removes whatever it has hooked.
pub(super) trait Probe: Send {
    /// This is called once. What it counts before the whole run has started is discarded.
    fn start(&mut self, run: &Arc<Environment>) -> Outcome<Started>;
    /// The run's counts are being cleared.
    fn reset(&mut self) {}
    /// What its CPUs' tables held has been thrown away, at the start or in a reset.
    fn discarded(&self) {}
    /// The run is stopping. True if what is unfinished is to be surveyed, once its CPUs have stopped.
    fn close(&self) -> bool {
        false
    }
    /// Adds what is in no CPU's table to the totals. Those tables have just been emptied.
    fn survey(&mut self, _: DrainScope, _: &mut Totals) {}
    /// This is called now and then: after a second, and at least every 64.
    fn inspect(&mut self) {}
    /// The machine is about to sleep, or to try to.
    fn pause(&mut self) {}
    /// The machine may have slept, and the CPUs have yet to be started again.
    fn wake(&mut self) {}
    /// None of the module's code has run yet, unless it was starting when the run began. Then the
    /// probe may know of it already.
    fn module_coming(&mut self, _: ModuleRef<'_>) {}
    /// None of the module's code will run again.
    fn module_going(&mut self, _: ModuleRef<'_>) {}
}

pub(super) struct Started {
    pub(super) cpus: KBox<dyn ProbeCpus>,
    /// The TSC ticks that each event costs beyond what the probe adds to its meters.
    pub(super) event_ticks: Arc<AtomicU64>,
    /// What takes its samples, if it takes any.
    pub(super) sampling: Option<Sampling>,
}

pub(crate) struct Sampling {
    pub(crate) source: Source,
    /// Why `auto` did not pick `direct`; else empty.
    pub(crate) note: Text,
}
