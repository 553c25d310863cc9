// SPDX-License-Identifier: GPL-2.0

//! Which processes a run keeps.

use crate::base::abi::KPROF_FLAG_DESCENDANTS;
use crate::base::failure::{failure, Outcome};
use crate::config::Plan;
use crate::sys::cpu::Local;
use crate::sys::task::{Pid, Task};

/// Which processes a run keeps, and whose view of PIDs it reports.
pub(crate) struct Focus {
    pub(super) starter: Pid,
    process: Option<Pid>,
    descendants: bool,
}

impl Focus {
    /// Looks `pid` up in the current PID namespace. 0 keeps every process.
    pub(crate) fn new(pid: u32, plan: &Plan) -> Outcome<Self> {
        let gone = || {
            failure!(
                NoProcess,
                "there is no process {pid}; give the PID of a running one"
            )
        };
        Ok(Self {
            starter: Pid::of_current().ok_or_else(gone)?,
            process: (pid != 0)
                .then(|| Pid::find(pid).ok_or_else(gone))
                .transpose()?,
            descendants: plan.has(KPROF_FLAG_DESCENDANTS),
        })
    }

    #[inline(always)]
    pub(crate) fn keeps_current(&self, local: &Local) -> bool {
        self.process
            .as_ref()
            .is_none_or(|process| self.includes(process, Task::current(local)))
    }

    #[inline(never)]
    fn includes(&self, process: &Pid, task: Task<'_>) -> bool {
        if self.descendants {
            task.descends_from(process)
        } else {
            task.belongs_to(process)
        }
    }
}
