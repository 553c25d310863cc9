// SPDX-License-Identifier: GPL-2.0

//! Which tasks a run keeps.

use crate::failure::{failure, Outcome};
use crate::sys::cgroup::{self, Subtree};
use crate::sys::mem::List;
use crate::sys::task::{Pid, PidType, Task};
use crate::util::abi::{
    kprof_target, KPROF_TARGET_CGROUP, KPROF_TARGET_PROCESS, KPROF_TARGET_THREAD,
};

enum Target {
    Process(Pid),
    Descendants(Pid),
    Thread(Pid),
    Cgroup(Subtree),
}

impl Target {
    fn find(&kprof_target { id, kind, .. }: &kprof_target) -> Outcome<Self> {
        match kind {
            KPROF_TARGET_PROCESS => find_process(id).map(Self::Process),
            KPROF_TARGET_THREAD => Pid::find(id, PidType::Thread).map(Self::Thread).ok_or_else(|| {
                failure!(NoProcess, "there is no thread {id}; give the id of a running one, from /proc/PID/task")
            }),
            KPROF_TARGET_CGROUP if !cgroup::AVAILABLE => Err(failure!(
                Missing,
                "this kernel has no cgroups (CONFIG_CGROUPS); name processes instead"
            )),
            KPROF_TARGET_CGROUP => Subtree::find(id).map(Self::Cgroup).ok_or_else(|| {
                failure!(NoProcess, "there is no cgroup {id} in this cgroup namespace; give the inode number of a folder in cgroup2")
            }),
            _ => Err(failure!(
                Invalid,
                "unknown kind of target {kind}; use a process, a thread or a cgroup"
            )),
        }
    }

    fn includes(&self, task: Task<'_>) -> bool {
        match self {
            Self::Process(process) => task.belongs_to(process),
            Self::Descendants(process) => task.descends_from(process),
            Self::Thread(thread) => task.is_thread(thread),
            Self::Cgroup(subtree) => subtree.contains(task.cgroup()),
        }
    }
}

fn find_process(id: u64) -> Outcome<Pid> {
    Pid::find(id, PidType::Process).ok_or_else(|| {
        failure!(
            NoProcess,
            "there is no process {id}; give the PID of a running one"
        )
    })
}

/// Which tasks a run keeps, and whose view of PIDs it reports.
pub(crate) struct TaskFilter {
    pub(super) starter: Pid,
    /// With none, every task is kept.
    targets: List<Target>,
}

impl TaskFilter {
    /// Looks `pid`, unless it is 0, and `wanted` up in the current task's namespaces.
    pub(crate) fn new(pid: u32, descendants: bool, wanted: &[kprof_target]) -> Outcome<Self> {
        let mut targets = List::new();
        if pid != 0 {
            let kind = if descendants {
                Target::Descendants
            } else {
                Target::Process
            };
            targets.push(kind(find_process(pid.into())?))?;
        }
        for target in wanted {
            targets.push(Target::find(target)?)?;
        }
        let starter = Pid::of_current().ok_or_else(|| {
            failure!(
                NoProcess,
                "the caller is exiting; start from a live process"
            )
        })?;
        Ok(Self { starter, targets })
    }

    pub(crate) fn keeps_all(&self) -> bool {
        self.targets.is_empty()
    }

    #[inline(always)]
    pub(crate) fn keeps(&self, task: Task<'_>) -> bool {
        self.keeps_all() || self.any_includes(task)
    }

    #[inline(never)]
    fn any_includes(&self, task: Task<'_>) -> bool {
        self.targets.iter().any(|target| target.includes(task))
    }
}
