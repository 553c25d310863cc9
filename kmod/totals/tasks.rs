// SPDX-License-Identifier: GPL-2.0

//! A run's tasks and their cgroups. The number of each is its index plus 1.

use super::list::{Budget, IndexedList};
use crate::sys::mem::List;
use crate::table::tasks::TaskSlot;
use crate::util::abi::{kprof_cgroup, kprof_task};
use crate::util::hash::{hash_bytes, mix};
use crate::util::plain::Plain;

/// The eighths of the budget within which new tasks and cgroups, and new rows of a task, are kept.
pub(crate) const TASKS_WITHIN: usize = 6;

/// Likewise for secondary threads. They are closed out well before stacks are, so that the rows of
/// their processes, which then take their samples, can still be made with stacks.
const THREADS_WITHIN: usize = 3;

/// The bytes of the budget for each entry or row that secondary threads may have.
///
/// Each takes about a quarter of that. Without this limit, a process with thousands of threads
/// would use up the room for stacks, by having the same rows once for each thread.
const BUDGET_PER_THREAD_ROW: usize = 256;

pub(crate) struct TaskList {
    pub(crate) tasks: IndexedList<kprof_task>,
    /// Their paths are offsets into `paths`.
    pub(crate) cgroups: IndexedList<kprof_cgroup>,
    pub(crate) paths: List<u8>,
    /// How many more entries and rows secondary threads may have.
    thread_rows_left: usize,
}

/// Whether it is a thread other than its process's main one.
fn is_secondary(task: &kprof_task) -> bool {
    task.tid != 0 && task.tid != task.pid
}

/// The entry of a thread's whole process, in the same cgroup.
fn without_thread(task: &kprof_task) -> kprof_task {
    kprof_task {
        tid: 0,
        local_tid: 0,
        thread_name: [0; 16],
        ..*task
    }
}

impl TaskList {
    pub(crate) fn new(budget: &Budget) -> Self {
        Self {
            tasks: IndexedList::new(),
            cgroups: IndexedList::new(),
            paths: List::new(),
            thread_rows_left: budget.limit() / BUDGET_PER_THREAD_ROW,
        }
    }

    fn find_cgroup(&self, id: u64) -> Option<usize> {
        self.cgroups.find(mix(0, id), |known| known.id == id)
    }

    /// Keeps a cgroup's path, unless it is known. False if there is no room.
    pub(crate) fn add_cgroup(&mut self, id: u64, path: &[u8], budget: &mut Budget) -> bool {
        let cgroup = kprof_cgroup {
            id,
            path: self.paths.len() as u32,
            path_len: path.len() as u32,
        };
        self.find_cgroup(id).is_some()
            || budget.is_under(TASKS_WITHIN)
                && budget.reserve(&mut self.paths, path.len()).is_ok()
                && self.cgroups.push(mix(0, id), cgroup, budget).is_ok()
                && self.paths.extend(path).is_ok()
    }

    /// The number of a task from a CPU's table, or else of its process; 0 if there is no room.
    #[inline(never)]
    pub(crate) fn number_of(&mut self, slot: &TaskSlot, budget: &mut Budget) -> u32 {
        let task = kprof_task {
            cgroup: self
                .find_cgroup(slot.cgroup())
                .map_or(0, |index| index as u32 + 1),
            ..slot.entry()
        };
        self.intern(&task, budget)
            .or_else(|| self.intern(&without_thread(&task), budget))
            .unwrap_or(0)
    }

    /// The number of a secondary thread's process; `None` for any other task, or with no room.
    pub(crate) fn process_of(&mut self, number: u32, budget: &mut Budget) -> Option<u32> {
        let process = self.secondary(number).map(without_thread)?;
        self.intern(&process, budget)
    }

    #[inline(always)]
    fn secondary(&self, number: u32) -> Option<&kprof_task> {
        let task = self.tasks.get((number as usize).wrapping_sub(1))?;
        is_secondary(task).then_some(task)
    }

    /// Whether the task with this number may have one more row, which is then counted.
    #[inline(always)]
    pub(crate) fn grant_row(&mut self, number: u32, budget: &Budget) -> bool {
        number == 0
            || budget.is_under(TASKS_WITHIN)
                && (self.secondary(number).is_none() || self.take_thread_row(budget))
    }

    fn take_thread_row(&mut self, budget: &Budget) -> bool {
        let left = self.thread_rows_left;
        self.thread_rows_left = left.saturating_sub(1);
        left != 0 && budget.is_under(THREADS_WITHIN)
    }

    fn intern(&mut self, task: &kprof_task, budget: &mut Budget) -> Option<u32> {
        // A task that is nearly gone has no local ids any more, and is the same task all the same.
        let identity = |task: &kprof_task| kprof_task {
            local_pid: 0,
            local_tid: 0,
            ..*task
        };
        let wanted = identity(task);
        let hash = hash_bytes(wanted.bytes());
        let same = |known: &kprof_task| identity(known).bytes() == wanted.bytes();
        let index = self.tasks.find(hash, same).or_else(|| {
            let fits = budget.is_under(TASKS_WITHIN)
                && (!is_secondary(task) || self.take_thread_row(budget));
            fits.then(|| self.tasks.push(hash, *task, budget).ok())?
        })?;
        let known = &mut self.tasks[index];
        known.local_pid = known.local_pid.max(task.local_pid);
        known.local_tid = known.local_tid.max(task.local_tid);
        Some(index as u32 + 1)
    }
}
