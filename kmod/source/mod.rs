// SPDX-License-Identifier: GPL-2.0

//! What makes samples and counts, started and stopped on each CPU as it comes and goes.

pub(crate) mod buffers;
mod calls;
mod direct;
pub(crate) mod pace;
mod perf;
pub(crate) mod sample;
pub(crate) mod sleepers;
mod sleeps;

use core::ops::Deref;

use crate::failure::{failure, Failure, Outcome, Text};
use crate::plan::{CpuSet, Plan};
use crate::pmu::model::Pmu;
use crate::sys::clock;
use crate::sys::cpu::{self, CpusReadGuard, Hotplug, HotplugRegistration, HotplugThread, Slot};
use crate::sys::mem::{boxed, shared, List, NoMemory};
use crate::sys::prelude::*;
use crate::sys::sched::Probes;
use crate::sys::sync::{new_mutex, Arc, Mutex};
use crate::util::abi::{kprof_config, KPROF_SOURCE_AUTO, KPROF_SOURCE_NONE};
use crate::util::text::until_nul;
use buffers::{Buffers, Costs, CpuBuffer, DrainScope};
pub(crate) use calls::Calls;
use sample::Sampler;
use sleeps::Absences;

/// A CPU's buffer, for the hooks and tracepoints that fire on every CPU.
struct Hooked {
    buffer: Arc<CpuBuffer>,
    /// Whether the run covers this CPU.
    covered: bool,
}

impl Deref for Hooked {
    type Target = CpuBuffer;

    #[inline(always)]
    fn deref(&self) -> &CpuBuffer {
        &self.buffer
    }
}

// SAFETY: The slots are numbered: 0 in `direct.rs`, 1 in `perf.rs` and 2 here.
static HOOKED: Slot<Hooked, 2> = unsafe { Slot::new() };

/// What becomes of a CPU that cannot take part.
enum Trouble {
    /// The run is starting, and fails with this.
    Refuse(Option<Failure>),
    /// The run goes on without it. It stays online: that is not kprof's to deny.
    Count(u32),
}

/// The part of a run that each CPU does for itself.
struct Cpus {
    plan: Plan,
    set: List<u64>,
    buffers: Arc<Buffers>,
    sampler: Option<Sampler>,
    trouble: Mutex<Trouble>,
}

impl Cpus {
    fn start(
        plan: &Plan,
        config: &kprof_config,
        buffers: &Arc<Buffers>,
        sampler: Option<Sampler>,
    ) -> Outcome<(Arc<Self>, HotplugRegistration<Self>)> {
        let mut set = List::new();
        set.extend(&config.cpus)?;
        let cpus = shared(Self {
            plan: *plan,
            set,
            buffers: buffers.clone(),
            sampler,
            trouble: new_mutex!(Trouble::Refuse(None))?,
        })?;
        let registration = HotplugRegistration::new(cpus.clone());
        // A CPU that failed after that, by coming online just then, must not be lost sight of.
        let trouble = core::mem::replace(&mut *cpus.trouble.lock(), Trouble::Count(0));
        match (registration, trouble) {
            (_, Trouble::Refuse(Some(failure))) => Err(failure),
            (Ok(registration), _) => Ok((cpus, registration)),
            (Err(_), _) => Err(NoMemory.into()),
        }
    }

    fn join(&self, thread: &mut HotplugThread) -> Outcome {
        let covered = CpuSet(&self.set).covers(thread.cpu);
        // A task that left a covered CPU may come back on any.
        if !covered && !self.plan.counts_sleeps() {
            return Ok(());
        }
        let buffer = self.buffers.attach(thread)?;
        let hooked = boxed(Hooked {
            buffer: buffer.clone(),
            covered,
        })?;
        if let Some(sampler) = &self.sampler {
            sampler.start(thread, &buffer)?;
        }
        HOOKED.replace(thread, Some(hooked));
        Ok(())
    }
}

impl Hotplug for Cpus {
    fn online(&self, thread: &mut HotplugThread) -> Result {
        let Err(failure) = self.join(thread) else {
            return Ok(());
        };
        match &mut *self.trouble.lock() {
            Trouble::Refuse(slot) => {
                *slot = Some(failure);
                Err(EIO)
            }
            Trouble::Count(count) => {
                pr_warn!(
                    "CPU {} is not profiled: {}\n",
                    thread.cpu,
                    failure.text.as_str()
                );
                *count = count.saturating_add(1);
                Ok(())
            }
        }
    }

    fn offline(&self, thread: &mut HotplugThread) {
        HOOKED.replace(thread, None);
        if let Some(sampler) = &self.sampler {
            sampler.stop(thread);
        }
    }
}

/// A run's sources, which stop when this is dropped.
pub(crate) struct Sources {
    // The fields are in the order of stopping.
    pub(crate) calls: Option<Calls>,
    sched: Option<(Arc<Absences>, Probes<Absences>)>,
    /// `None` while the machine sleeps.
    registration: Option<HotplugRegistration<Cpus>>,
    cpus: Arc<Cpus>,
    pub(crate) costs: Costs,
}

impl Sources {
    /// Checks what can be checked while another run is going, and gives what [`Self::start`] needs.
    pub(crate) fn prepare(plan: &Plan, config: &kprof_config) -> Outcome<Option<Calls>> {
        if let Some(cpu) = CpuSet(&config.cpus)
            .named()
            .find(|&cpu| !cpu::is_online(cpu))
        {
            return Err(failure!(
                Invalid,
                "CPU {cpu} is not online; choose from /sys/devices/system/cpu/online"
            ));
        }
        plan.counts_calls()
            .then(|| Calls::choose(plan, until_nul(&config.functions)))
            .transpose()
    }

    /// Starts what `plan` needs, and sets `config.source` to the source in use.
    ///
    /// Also gives the reason why `auto` did not pick `direct`.
    #[inline(never)]
    pub(crate) fn start(
        plan: &Plan,
        config: &mut kprof_config,
        pmu: &Pmu,
        buffers: &Arc<Buffers>,
        mut calls: Option<Calls>,
    ) -> Outcome<(Self, Text)> {
        let sample = |source| {
            Cpus::start(
                plan,
                config,
                buffers,
                Some(Sampler::new(source, plan, pmu)?),
            )
        };
        let (source, (cpus, registration), note) = match config.source {
            _ if !plan.takes_samples() => (
                KPROF_SOURCE_NONE,
                Cpus::start(plan, config, buffers, None)?,
                Text::EMPTY,
            ),
            KPROF_SOURCE_AUTO => sample::pick(&plan.event, pmu, sample)?,
            named => (named, sample(named)?, Text::EMPTY),
        };
        let costs = Costs {
            interrupt: cpus.sampler.as_ref().map_or(0, Sampler::entry_ticks),
            call: calls.as_mut().map_or(Ok(0), Calls::enable)?,
        };
        // What has been counted so far is calibration, and the work of starting.
        buffers.drain(DrainScope::All, costs, None);
        let sched = plan
            .counts_sleeps()
            .then(|| sleeps::start(plan))
            .transpose()?;
        config.source = source;
        Ok((
            Self {
                calls,
                sched,
                registration: Some(registration),
                cpus,
                costs,
            },
            note,
        ))
    }

    /// Stops every CPU's counter, since sleep wipes them and a new kernel must not inherit them.
    pub(crate) fn pause(&mut self) {
        self.registration = None;
    }

    /// Programs every CPU anew. Without the memory for that, the next inspection tries again.
    pub(crate) fn resume(&mut self) {
        self.registration = None;
        self.registration = HotplugRegistration::new(self.cpus.clone()).ok();
    }

    /// Has each CPU check that its counter still runs.
    pub(crate) fn inspect(&self) {
        let Some(sampler) = self
            .cpus
            .sampler
            .as_ref()
            .filter(|sampler| sampler.needs_inspection())
        else {
            return;
        };
        let hotplug_lock = CpusReadGuard::new();
        for cpu in (0..cpu::ids()).filter(|&cpu| CpuSet(&self.cpus.set).covers(cpu)) {
            hotplug_lock.call(cpu, |local| sampler.inspect(local));
        }
    }

    /// Makes absences that are under way count from now.
    pub(crate) fn restart(&self) {
        if let Some((absences, _)) = &self.sched {
            absences.0.restart(clock::monotonic_ns());
        }
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.registration.is_none()
    }

    /// How often a CPU could not take part.
    pub(crate) fn failed_cpus(&self) -> u32 {
        match *self.cpus.trouble.lock() {
            Trouble::Count(count) => count,
            Trouble::Refuse(_) => 0,
        }
    }
}
