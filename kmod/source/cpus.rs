// SPDX-License-Identifier: GPL-2.0

//! Starts and stops a probe on each CPU, as CPUs come and go and as the machine sleeps.

use super::environment::Environment;
use super::tables::{DrainScope, TableKind, Tables};
use crate::failure::{Failure, Outcome};
use crate::sys::context::HotplugThread;
use crate::sys::hotplug::{Hotplug, HotplugRegistration};
use crate::sys::mem::{boxed, shared, NoMemory};
use crate::sys::prelude::*;
use crate::sys::sync::{new_mutex, Arc, Mutex};
use crate::table::lane::Lane;
use crate::totals::Totals;

/// The part of a probe that each CPU does for itself.
pub(super) trait CpuWork: Send + Sync + 'static {
    type Table: Send + 'static;
    /// The token that it writes its tables with.
    type Context: 'static;

    /// Whether it needs tables even on CPUs that the run does not cover.
    fn needs_every_cpu(&self) -> bool {
        false
    }
    /// After a failure, [`Self::stop`] must do no harm.
    fn start(
        &self,
        thread: &mut HotplugThread,
        run: &Environment,
        lane: Lane<Self::Table, Self::Context>,
    ) -> Outcome;
    fn stop(&self, thread: &mut HotplugThread);
    /// Checks, about once a second, that it still works.
    fn inspect(&self, _: &Environment) {}
}

/// What a run does with the CPUs of any probe.
pub(super) trait ProbeCpus: Send {
    /// Stops every CPU. The tables stay.
    fn pause(&mut self);
    /// Starts every CPU anew. Without the memory for that, it stays paused.
    fn resume(&mut self);
    /// Resumes if it is paused, and otherwise has the probe check itself.
    fn inspect(&mut self);
    /// As [`Tables::drain`].
    fn drain(&self, scope: DrainScope, event_ticks: u64, totals: Option<&mut Totals>);
    fn coverage(&self) -> Coverage;
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Coverage {
    /// How many CPUs have tables.
    pub(crate) cpus: u32,
    /// How often a CPU could not take part.
    pub(crate) failed: u32,
    /// The memory of one CPU.
    pub(crate) bytes: usize,
}

/// What becomes of a CPU that cannot take part.
enum OnFailure {
    /// The run is starting, and fails with this.
    Refuse(Option<Failure>),
    /// The run goes on without it. It stays online: that is not kprof's to deny.
    Count(u32),
}

struct Callbacks<W: CpuWork, K: TableKind> {
    work: W,
    run: Arc<Environment>,
    tables: Tables<K, W::Context>,
    on_failure: Mutex<OnFailure>,
}

impl<W: CpuWork, K: TableKind<Table = W::Table>> Hotplug for Callbacks<W, K> {
    fn online(&self, thread: &mut HotplugThread) -> Result {
        if !self.run.covers(thread.cpu()) && !self.work.needs_every_cpu() {
            return Ok(());
        }
        let lane = self.tables.attach(thread, &self.run).map_err(Failure::from);
        let Err(failure) = lane.and_then(|lane| self.work.start(thread, &self.run, lane)) else {
            return Ok(());
        };
        match &mut *self.on_failure.lock() {
            OnFailure::Refuse(reason) => {
                *reason = Some(failure);
                Err(EIO)
            }
            OnFailure::Count(count) => {
                pr_warn!(
                    "CPU {} is left out by one of the run's probes: {}\n",
                    thread.cpu(),
                    failure.text.as_str()
                );
                *count = count.saturating_add(1);
                Ok(())
            }
        }
    }

    fn offline(&self, thread: &mut HotplugThread) {
        self.work.stop(thread);
    }
}

/// `W` on each CPU, with tables of the kind `K`, until this is dropped.
pub(super) struct EachCpu<W: CpuWork, K: TableKind<Table = W::Table>> {
    /// `None` while it is paused.
    registration: Option<HotplugRegistration<Callbacks<W, K>>>,
    callbacks: Arc<Callbacks<W, K>>,
}

impl<W: CpuWork, K: TableKind<Table = W::Table>> EachCpu<W, K> {
    /// Fails if any CPU that is online does.
    #[inline(never)]
    pub(super) fn start(work: W, kind: K, run: &Arc<Environment>) -> Outcome<KBox<Self>> {
        let callbacks = shared(Callbacks {
            work,
            run: run.clone(),
            tables: Tables::new(kind)?,
            on_failure: new_mutex!(OnFailure::Refuse(None))?,
        })?;
        let registration = HotplugRegistration::new(callbacks.clone());
        // A CPU that failed after that, by coming online just then, must not be lost sight of.
        let so_far = core::mem::replace(&mut *callbacks.on_failure.lock(), OnFailure::Count(0));
        if let OnFailure::Refuse(Some(failure)) = so_far {
            return Err(failure);
        }
        let registration = Some(registration.map_err(|_| NoMemory)?);
        Ok(boxed(Self {
            registration,
            callbacks,
        })?)
    }

    pub(super) fn work(&self) -> &W {
        &self.callbacks.work
    }
}

impl<W: CpuWork, K: TableKind<Table = W::Table>> ProbeCpus for EachCpu<W, K> {
    fn pause(&mut self) {
        self.registration = None;
    }

    fn resume(&mut self) {
        self.pause();
        self.registration = HotplugRegistration::new(self.callbacks.clone()).ok();
    }

    fn inspect(&mut self) {
        if self.registration.is_none() {
            self.resume();
        } else {
            self.work().inspect(&self.callbacks.run);
        }
    }

    fn drain(&self, scope: DrainScope, event_ticks: u64, totals: Option<&mut Totals>) {
        let Callbacks { run, tables, .. } = &*self.callbacks;
        tables.drain(scope, &run.map(), event_ticks, totals);
    }

    fn coverage(&self) -> Coverage {
        let (cpus, bytes) = self.callbacks.tables.size();
        let failed = match *self.callbacks.on_failure.lock() {
            OnFailure::Count(count) => count,
            OnFailure::Refuse(_) => 0,
        };
        Coverage {
            cpus,
            failed,
            bytes,
        }
    }
}
