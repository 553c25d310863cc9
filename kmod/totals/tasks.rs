// SPDX-License-Identifier: GPL-2.0

//! A run's tasks and their cgroups. The number of each is its index plus 1.

use super::list::{Budget, IndexedList};
use crate::sys::mem::{List, NoMemory};
use crate::table::tasks::TaskSlot;
use crate::util::abi::{kprof_cgroup, kprof_task};
use crate::util::hash::mix;
use crate::util::plain::Plain;

pub(crate) struct TaskList {
    pub(crate) tasks: IndexedList<kprof_task>,
    /// Their paths are offsets into `paths`.
    pub(crate) cgroups: IndexedList<kprof_cgroup>,
    pub(crate) paths: List<u8>,
    /// How many tables have been emptied, which is the totals' clock.
    pub(super) spills: u64,
    /// The spill in which each task, and each cgroup, was last seen.
    pub(super) tasks_seen: List<u64>,
    pub(super) cgroups_seen: List<u64>,
    /// Whether a fold has dropped a path that a CPU's table may take to be here.
    pub(super) has_dropped_paths: bool,
}

/// Whether it is a thread other than its process's main one.
pub(super) fn is_secondary(task: &kprof_task) -> bool {
    task.tid != 0 && task.tid != task.pid
}

/// The entry of a thread's whole process, in the same cgroup.
pub(super) fn without_thread(task: &kprof_task) -> kprof_task {
    kprof_task {
        tid: 0,
        local_tid: 0,
        thread_name: [0; 16],
        ..*task
    }
}

/// A task that is nearly gone has no local ids any more, and is the same task all the same.
pub(super) fn identity(task: &kprof_task) -> kprof_task {
    kprof_task {
        local_pid: 0,
        local_tid: 0,
        ..*task
    }
}

/// This is the same for tasks of one [`identity`].
pub(super) fn task_hash(task: &kprof_task) -> u64 {
    let task = identity(task);
    let words = task.bytes().chunks_exact(size_of::<u64>());
    words.fold(0, |hash, word| {
        mix(hash, word.try_into().map_or(0, u64::from_ne_bytes))
    })
}

pub(super) fn cgroup_hash(id: u64) -> u64 {
    mix(0, id)
}

impl TaskList {
    pub(crate) fn new() -> Self {
        Self {
            tasks: IndexedList::new(),
            cgroups: IndexedList::new(),
            paths: List::new(),
            spills: 0,
            tasks_seen: List::new(),
            cgroups_seen: List::new(),
            has_dropped_paths: false,
        }
    }

    /// The index of a cgroup, which has now been seen.
    fn see_cgroup(&mut self, id: u64) -> Option<usize> {
        let index = self.cgroups.find(cgroup_hash(id), |known| known.id == id)?;
        self.cgroups_seen[index] = self.spills;
        Some(index)
    }

    /// Keeps a cgroup's path, unless it is known. False if there is no room.
    pub(crate) fn add_cgroup(&mut self, id: u64, path: &[u8], budget: &mut Budget) -> bool {
        let cgroup = kprof_cgroup {
            id,
            path: self.paths.len() as u32,
            path_len: path.len() as u32,
        };
        self.see_cgroup(id).is_some()
            || budget.reserve(&mut self.paths, path.len()).is_ok()
                && budget.reserve(&mut self.cgroups_seen, 1).is_ok()
                && self.cgroups.push(cgroup_hash(id), cgroup, budget).is_ok()
                && self.cgroups_seen.push(self.spills).is_ok()
                && self.paths.extend(path).is_ok()
    }

    /// The number of a task from a CPU's table; 0 if there is no room.
    #[inline(never)]
    pub(crate) fn number_of(&mut self, slot: &TaskSlot, budget: &mut Budget) -> u32 {
        let task = kprof_task {
            cgroup: self
                .see_cgroup(slot.cgroup())
                .map_or(0, |index| index as u32 + 1),
            ..slot.entry()
        };
        self.intern(&task, budget).unwrap_or(0)
    }

    /// The number of a secondary thread's process; `None` for any other task, or with no room.
    pub(crate) fn process_of(&mut self, number: u32, budget: &mut Budget) -> Option<u32> {
        let task = self.tasks.get((number as usize).wrapping_sub(1))?;
        let process = is_secondary(task).then(|| without_thread(task))?;
        self.intern(&process, budget)
    }

    fn intern(&mut self, task: &kprof_task, budget: &mut Budget) -> Option<u32> {
        let (wanted, hash) = (identity(task), task_hash(task));
        let same = |known: &kprof_task| identity(known).bytes() == wanted.bytes();
        let index = self.tasks.find(hash, same).or_else(|| {
            budget.reserve(&mut self.tasks_seen, 1).ok()?;
            let index = self.tasks.push(hash, *task, budget).ok()?;
            self.tasks_seen.push(0).ok().map(|()| index)
        })?;
        self.tasks_seen[index] = self.spills;
        let known = &mut self.tasks[index];
        known.local_pid = known.local_pid.max(task.local_pid);
        known.local_tid = known.local_tid.max(task.local_tid);
        Some(index as u32 + 1)
    }

    /// Gives back the room that it does not use.
    pub(super) fn shrink(&mut self, budget: &mut Budget) -> Result<(), NoMemory> {
        self.tasks.shrink(budget)?;
        self.cgroups.shrink(budget)?;
        budget.shrink(&mut self.paths)?;
        budget.shrink(&mut self.tasks_seen)?;
        budget.shrink(&mut self.cgroups_seen)
    }
}
