// SPDX-License-Identifier: GPL-2.0

//! A run's list of probes.

use super::cpus::Coverage;
use super::environment::Environment;
use super::probe::{Probe, ProbeKind, Sampling, Started};
use super::tables::DrainScope;
use crate::failure::Outcome;
use crate::plan::Uses;
use crate::sys::atomic::Ordering::Relaxed;
use crate::sys::clock;
use crate::sys::mem::List;
use crate::sys::module::ModuleRef;
use crate::sys::prelude::*;
use crate::sys::sync::Arc;
use crate::totals::Totals;
use crate::util::abi::kprof_config;

/// The settings that any of `kinds` has a use for.
pub(crate) fn uses(kinds: &[ProbeKind]) -> Uses {
    kinds
        .iter()
        .fold(Uses::NOTHING, |uses, kind| uses.union(kind.uses))
}

/// Dropping this stops them all.
pub(crate) struct Probes {
    // The hooks go first, so that the way of stopping the CPUs is not counted.
    probes: List<KBox<dyn Probe>>,
    started: List<Started>,
}

impl Probes {
    /// Nothing counts until [`Self::start`].
    pub(crate) fn prepare(kinds: &[ProbeKind], config: &kprof_config) -> Outcome<Self> {
        let mut probes = List::new();
        for kind in kinds {
            probes.push((kind.prepare)(config)?)?;
        }
        Ok(Self {
            probes,
            started: List::new(),
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.probes.len()
    }

    #[inline(never)]
    pub(crate) fn start(mut self, run: &Arc<Environment>) -> Outcome<Self> {
        for probe in self.probes.iter_mut() {
            self.started.push(probe.start(run)?)?;
        }
        // Setting hooks can take seconds, which are no part of the run. A resumed one has its start.
        if run.epoch_ns() == 0 {
            run.epoch_ns.store(clock::monotonic_ns(), Relaxed);
        }
        // What has been counted so far is calibration, and the work of starting.
        self.discard();
        Ok(self)
    }

    /// Stops them, and empties their tables for the last time.
    pub(crate) fn stop(mut self, totals: &mut Totals) {
        for (probe, started) in self.probes.iter_mut().zip(self.started.iter_mut()) {
            // Removing hooks is slow, and by then a stuck task may have moved on.
            if probe.close() {
                started.cpus.pause();
                probe.survey(DrainScope::All, totals);
            }
        }
        self.probes = List::new();
        self.pause();
        self.drain(DrainScope::All, Some(totals));
    }

    pub(crate) fn sampling(&self) -> Option<&Sampling> {
        self.started
            .iter()
            .find_map(|probe| probe.sampling.as_ref())
    }

    /// Empties the CPUs' tables into `totals`, or with `None` into nothing.
    pub(crate) fn drain(&self, scope: DrainScope, mut totals: Option<&mut Totals>) {
        for probe in self.started.iter() {
            probe.cpus.drain(
                scope,
                probe.event_ticks.load(Relaxed),
                totals.as_deref_mut(),
            );
        }
    }

    /// Adds what is in no CPU's table to the totals, after a drain.
    pub(crate) fn survey(&mut self, scope: DrainScope, totals: &mut Totals) {
        self.probes
            .iter_mut()
            .for_each(|probe| probe.survey(scope, totals));
    }

    /// Discards all that has been counted and not yet drained.
    pub(crate) fn reset(&mut self) {
        self.probes.iter_mut().for_each(|probe| probe.reset());
        self.discard();
    }

    fn discard(&self) {
        self.drain(DrainScope::All, None);
        self.probes.iter().for_each(|probe| probe.discarded());
    }

    /// Stops every CPU.
    pub(crate) fn pause(&mut self) {
        self.started
            .iter_mut()
            .rev()
            .for_each(|probe| probe.cpus.pause());
        self.probes.iter_mut().for_each(|probe| probe.pause());
    }

    /// Starts every CPU anew. Without the memory for that, the next inspection tries again.
    pub(crate) fn resume(&mut self) {
        self.probes.iter_mut().for_each(|probe| probe.wake());
        self.started
            .iter_mut()
            .for_each(|probe| probe.cpus.resume());
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.started.iter().any(|probe| probe.cpus.is_paused())
    }

    /// Resumes the probes that are paused, and has the others renew their measurements.
    pub(crate) fn inspect(&mut self, totals: &mut Totals) {
        for (probe, Started { cpus, .. }) in self.probes.iter_mut().zip(self.started.iter_mut()) {
            probe.inspect();
            if cpus.is_paused() {
                probe.wake();
                cpus.resume();
            } else {
                cpus.inspect(totals);
            }
        }
    }

    pub(crate) fn module_coming(&mut self, module: ModuleRef<'_>) {
        self.probes
            .iter_mut()
            .for_each(|probe| probe.module_coming(module));
    }

    pub(crate) fn module_going(&mut self, module: ModuleRef<'_>) {
        self.probes
            .iter_mut()
            .for_each(|probe| probe.module_going(module));
    }

    pub(crate) fn coverage(&self) -> Coverage {
        let each = self.started.iter().map(|probe| probe.cpus.coverage());
        each.fold(Coverage::default(), |all, one| Coverage {
            cpus: all.cpus.max(one.cpus),
            failed: all.failed.max(one.failed),
            bytes: all.bytes + one.bytes,
        })
    }
}
