// SPDX-License-Identifier: GPL-2.0

//! A request to start a run, checked as far as can be done while another run is going.

use super::machine::Machine;
use crate::failure::{failure, Outcome};
use crate::plan::flags::Flag;
use crate::plan::scope::CpuSet;
use crate::plan::Plan;
use crate::source::presets;
use crate::source::probes::{self, Probes};
use crate::sys::mem::List;
use crate::sys::{clock, cpu};
use crate::table::filter::TaskFilter;
use crate::util::abi::{kprof_config, kprof_target};

pub(super) struct Request<'a> {
    /// It has had its defaults filled in.
    pub(super) config: &'a mut kprof_config,
    pub(super) plan: Plan,
    pub(super) targets: List<kprof_target>,
    pub(super) filter: TaskFilter,
    pub(super) probes: Probes,
}

impl<'a> Request<'a> {
    #[inline(never)]
    pub(super) fn new(
        machine: &Machine,
        config: &'a mut kprof_config,
        wanted: &[kprof_target],
    ) -> Outcome<Self> {
        let kinds = presets::expand(config)?;
        let plan = Plan::new(config, probes::uses(kinds), &machine.pmu, clock::tsc_khz())?;
        let filter = TaskFilter::new(config.pid, plan.has(Flag::Descendants), wanted)?;
        if let Some(cpu) = CpuSet(&config.cpus)
            .named()
            .find(|&cpu| !cpu::is_online(cpu))
        {
            return Err(failure!(
                Invalid,
                "CPU {cpu} is not online; choose from /sys/devices/system/cpu/online"
            ));
        }
        let probes = Probes::prepare(kinds, config)?;
        let mut targets = List::new();
        targets.extend(wanted)?;
        Ok(Self {
            config,
            plan,
            targets,
            filter,
            probes,
        })
    }
}
