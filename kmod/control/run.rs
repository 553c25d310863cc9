// SPDX-License-Identifier: GPL-2.0

//! One profiling run: running or stopped, and its counts either way.

use super::machine::Machine;
use super::modules::{self, watch};
use crate::failure::Outcome;
use crate::plan::{Plan, SOURCE_NAMES};
use crate::source::buffers::{Buffers, DrainScope};
use crate::source::{Calls, Sources};
use crate::sys::mem::{boxed, zeroed, List, NoMemory};
use crate::sys::module::ModuleRef;
use crate::sys::prelude::*;
use crate::sys::sync::Arc;
use crate::sys::{self, clock, cpu};
use crate::table::address_map::AddressMap;
use crate::table::filter::TaskFilter;
use crate::totals::images::Images;
use crate::totals::Totals;
use crate::util::abi::{
    kprof_config, kprof_status, kprof_target, KPROF_FLAG_BACKGROUND, KPROF_FLAG_DESCENDANTS,
    KPROF_STATE_RUNNING, KPROF_STATE_STOPPED,
};

/// A configuration that has passed every check which needs no counter.
pub(crate) struct Request {
    pub(crate) plan: Plan,
    targets: List<kprof_target>,
    filter: TaskFilter,
    calls: Option<Calls>,
}

impl Request {
    #[inline(never)]
    pub(crate) fn new(
        machine: &Machine,
        config: &mut kprof_config,
        wanted: &[kprof_target],
    ) -> Outcome<Self> {
        let mut targets = List::new();
        targets.extend(wanted)?;
        let plan = Plan::new(config, &machine.pmu, clock::tsc_khz())?;
        Ok(Self {
            plan,
            targets,
            filter: TaskFilter::new(config.pid, plan.has(KPROF_FLAG_DESCENDANTS), wanted)?,
            calls: Sources::prepare(&plan, config)?,
        })
    }
}

/// What a run has only while it is running.
struct Live {
    sources: Sources,
    buffers: Arc<Buffers>,
    /// A map without modules, for when there is no memory for a true one.
    bare: Arc<AddressMap>,
    /// Whether the CPUs have that one.
    is_bare: bool,
    /// Until when the status's duration has been counted.
    clocked_ns: u64,
}

pub(crate) struct Run {
    pub(crate) plan: Plan,
    /// Brought up to date by [`Self::gather`].
    pub(crate) status: KBox<kprof_status>,
    pub(crate) targets: List<kprof_target>,
    pub(crate) totals: Totals,
    live: Option<Live>,
}

impl Run {
    /// A run that has yet to start.
    #[inline(never)]
    pub(crate) fn new(plan: Plan, idle: &kprof_status) -> Result<KBox<Self>, NoMemory> {
        let mut status = zeroed::<kprof_status>()?;
        *status = *idle;
        status.run_id = sys::random().max(1);
        status.started_ns = clock::real_ns();
        boxed(Self {
            plan,
            status,
            targets: List::new(),
            totals: Totals::new(&plan, cpu::ids())?,
            live: None,
        })
    }

    /// Whether what `request` would count may be added to this run's counts.
    pub(crate) fn can_resume(&self, request: &Request) -> bool {
        let within = |some: &[kprof_target], all: &[kprof_target]| {
            some.iter()
                .all(|a| all.iter().any(|b| (a.kind, a.id) == (b.kind, b.id)))
        };
        self.plan.counts_like(&request.plan)
            && within(&self.targets, &request.targets)
            && within(&request.targets, &self.targets)
    }

    pub(crate) fn is_running(&self) -> bool {
        self.live.is_some()
    }

    /// Starts a run that is not running, adding to what it has. A failure changes no count.
    pub(crate) fn start(
        &mut self,
        machine: &Machine,
        request: Request,
        config: &mut kprof_config,
    ) -> Outcome {
        let Request {
            plan,
            targets,
            filter,
            calls,
        } = request;
        let images = &mut self.totals.images;
        let started = (|| {
            modules::note_all(images)?;
            let bare = machine.map(List::new())?;
            let buffers = Buffers::new(plan, filter, machine.map(images.ranges()?)?)?;
            let (sources, note) = Sources::start(&plan, config, &machine.pmu, &buffers, calls)?;
            Outcome::Ok((
                Live {
                    sources,
                    buffers,
                    bare,
                    is_bare: false,
                    clocked_ns: clock::monotonic_ns(),
                },
                note,
            ))
        })();
        let (live, note) = started.inspect_err(|_| self.totals.images.leave_all())?;
        (self.plan, self.live) = (plan, Some(live));
        self.status.state = KPROF_STATE_RUNNING;
        self.status.config = *config;
        self.status.targets = targets.len() as u64;
        self.targets = targets;
        self.status.note = note.field();

        if let Some(source) = SOURCE_NAMES
            .get(config.source as usize)
            .filter(|_| !plan.has(KPROF_FLAG_BACKGROUND))
        {
            pr_info!(
                "sampling {} ({:#x}) every {}, source {}\n",
                plan.event.name(),
                plan.event.code(),
                plan.period,
                *source
            );
            if !note.as_str().is_empty() {
                pr_info!("not direct, since {}\n", note.as_str());
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn stop(&mut self) {
        self.clock();
        let Some(Live {
            sources, buffers, ..
        }) = self.live.take()
        else {
            return;
        };
        let costs = sources.costs;
        drop(sources);
        buffers.drain(DrainScope::All, costs, Some(&mut self.totals));
        self.totals.images.leave_all();
        self.status.state = KPROF_STATE_STOPPED;
    }

    /// Clears the counts. Sampling goes on.
    pub(crate) fn reset(&mut self) {
        if let Some(live) = &mut self.live {
            live.sources.restart();
            live.buffers
                .drain(DrainScope::All, live.sources.costs, None);
            live.clocked_ns = clock::monotonic_ns();
        }
        self.totals.reset();
        self.status.resets += 1;
        (self.status.started_ns, self.status.duration_ns) = (clock::real_ns(), 0);
    }

    /// Brings the totals and the status up to date.
    pub(crate) fn gather(&mut self) {
        self.clock();
        self.drain(DrainScope::All);
        self.status.books = self.totals.sum();
        self.status.totals_bytes = self.totals.bytes() as u64;
    }

    /// Brings what the status says of time and CPUs up to date.
    fn clock(&mut self) {
        let Some(live) = &mut self.live else {
            return;
        };
        let (now_ns, (cpus, bytes)) = (clock::monotonic_ns(), live.buffers.size());
        let status = &mut *self.status;
        status.duration_ns +=
            now_ns.saturating_sub(core::mem::replace(&mut live.clocked_ns, now_ns));
        status.cpus = status.cpus.max(cpus as u32);
        status.cpus_failed = status.cpus_failed.max(live.sources.failed_cpus());
        status.table_bytes = bytes as u64;
    }

    /// Empties the CPUs' tables into the totals.
    pub(crate) fn drain(&mut self, which: DrainScope) {
        if let Some(live) = &self.live {
            live.buffers
                .drain(which, live.sources.costs, Some(&mut self.totals));
        }
    }

    pub(crate) fn sources(&mut self) -> Option<&mut Sources> {
        self.live.as_mut().map(|live| &mut live.sources)
    }

    pub(crate) fn module_coming(&mut self, machine: &Machine, module: ModuleRef<'_>) {
        self.change_modules(machine, |images| watch(images, module));
        if let Some(calls) = self.sources().and_then(|sources| sources.calls.as_mut()) {
            calls.module_coming(module);
        }
    }

    pub(crate) fn module_live(&mut self, machine: &Machine, module: ModuleRef<'_>) {
        self.change_modules(machine, |images| {
            if !images.settle(module.key()) {
                watch(images, module);
            }
        });
    }

    pub(crate) fn module_going(&mut self, machine: &Machine, module: ModuleRef<'_>) {
        self.change_modules(machine, |images| images.leave(module.key()));
        if let Some(calls) = self.sources().and_then(|sources| sources.calls.as_mut()) {
            calls.module_going(module);
        }
    }

    /// Tries again to list the modules, if there was no memory for that.
    pub(crate) fn relist_modules(&mut self, machine: &Machine) {
        if self.live.as_ref().is_some_and(|live| live.is_bare) {
            self.change_modules(machine, |_| ());
        }
    }

    /// When this returns, no CPU uses anything of a module that `change` has removed.
    fn change_modules(&mut self, machine: &Machine, change: impl FnOnce(&mut Images)) {
        // The first drain names the samples so far by the modules as they were.
        self.drain(DrainScope::All);
        let Some(live) = &mut self.live else {
            return;
        };
        change(&mut self.totals.images);
        let map = self
            .totals
            .images
            .ranges()
            .and_then(|ranges| machine.map(ranges));
        let was_bare = core::mem::replace(&mut live.is_bare, map.is_err());
        if live.is_bare && !was_bare {
            pr_warn!(
                "no memory for the list of modules; their samples are unknown until there is\n"
            );
        }
        live.buffers
            .publish(map.unwrap_or_else(|NoMemory| live.bare.clone()));
        self.drain(DrainScope::All);
    }
}

/// The status when there has been no run.
pub(crate) fn idle_status(machine: &Machine) -> Result<KBox<kprof_status>, NoMemory> {
    let mut status = zeroed::<kprof_status>()?;
    (status.step, status.text_start, status.text_size) =
        (machine.step, machine.text.start, machine.text.len);
    Ok(status)
}
