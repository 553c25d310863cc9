// SPDX-License-Identifier: GPL-2.0

//! Finding what the rows still refer to, and freeing the rest.

use super::heat::Ranking;
use super::lists::{Details, Losses, Rows};
use super::symbols::UsedSymbols;
use crate::sys::mem::{List, NoMemory};
use crate::totals::images::Images;
use crate::totals::list::{yielding, Budget, IndexedList};
use crate::totals::rows::stack_hash;
use crate::totals::tasks::{cgroup_hash, task_hash, TaskList};
use crate::util::abi::{kprof_cgroup, kprof_stack, kprof_task};

/// Cgroups that no task refers to may stay within this fraction of the budget, the last seen
/// first. A CPU's table can hold samples of one, and count on the totals to have its path.
const UNUSED_CGROUPS_DIVISOR: usize = 8;

const TASK_BYTES: usize = IndexedList::<kprof_task>::BYTES_EACH + size_of::<u64>();

fn cgroup_bytes(cgroup: &kprof_cgroup) -> usize {
    IndexedList::<kprof_cgroup>::BYTES_EACH + size_of::<u64>() + cgroup.path_len as usize
}

pub(super) const LISTS: usize = 4;

/// All that a fold works on.
pub(super) struct Contents<'a> {
    pub(super) lists: [&'a mut dyn Rows; LISTS],
    pub(super) stacks: &'a mut IndexedList<kprof_stack>,
    pub(super) frames: &'a mut List<u64>,
    pub(super) tasks: &'a mut TaskList,
    pub(super) images: &'a mut Images,
    pub(super) losses: &'a mut Losses,
}

impl Contents<'_> {
    /// Gives back the memory that is free. `cool` is as for [`Rows::finish`].
    pub(super) fn shrink(&mut self, cool: bool, budget: &mut Budget) -> Result<(), NoMemory> {
        let mut result = self.stacks.shrink(budget);
        result = result.and(budget.shrink(self.frames));
        result = result.and(self.tasks.shrink(budget));
        result = result.and(self.images.shrink(budget));
        for list in &mut self.lists {
            result = result.and(list.finish(cool, budget));
        }
        result
    }
}

/// The memory that the totals would take after a sweep.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    pub(super) all: usize,
    /// The part for rows that have callers, and for those callers.
    pub(super) callers: usize,
}

/// The lists are by number. They hold 0 for what is unused, and after a sweep the new numbers.
pub(super) struct Census {
    stacks: List<u32>,
    tasks: List<u32>,
    cgroups: List<u32>,
    symbols: UsedSymbols,
    ranking: Ranking,
    room_for_unused_cgroups: usize,
}

impl Census {
    pub(super) fn new(contents: &Contents<'_>, limit: usize) -> Result<Self, NoMemory> {
        Ok(Self {
            stacks: List::filled(contents.stacks.len() + 1, 0)?,
            tasks: List::filled(contents.tasks.tasks.len() + 1, 0)?,
            cgroups: List::filled(contents.tasks.cgroups.len() + 1, 0)?,
            symbols: UsedSymbols::new(contents.images)?,
            ranking: Ranking::new()?,
            room_for_unused_cgroups: limit / UNUSED_CGROUPS_DIVISOR,
        })
    }

    #[inline(never)]
    pub(super) fn take(&mut self, contents: &Contents<'_>) -> Needs {
        for marks in [&mut self.stacks, &mut self.tasks, &mut self.cgroups] {
            marks.fill(0);
        }
        self.symbols.clear();
        let (mut needs, images) = (Needs::default(), &*contents.images);
        for list in &contents.lists {
            let bytes_each = list.bytes_each();
            list.each_other_location(&mut |location| {
                needs.all += self.symbols.mark(location, images)
            });
            list.each(&mut |details, _| {
                self.stacks[details.labels.waker_stack as usize] = 1;
                self.stacks[details.key.stack as usize] = 1;
                self.tasks[details.key.task as usize] = 1;
                let bytes = bytes_each
                    + self.symbols.mark(details.key.location, images)
                    + self.symbols.mark(details.caller, images);
                if details.has_callers() {
                    needs.callers += bytes;
                } else {
                    needs.all += bytes;
                }
            });
        }
        for (index, stack) in yielding(contents.stacks.iter()) {
            if self.stacks[index + 1] != 0 {
                needs.callers += IndexedList::<kprof_stack>::BYTES_EACH;
                for &frame in &contents.frames[stack.first_frame as usize..][..stack.depth.into()] {
                    needs.callers += size_of::<u64>() + self.symbols.mark(frame, images);
                }
            }
        }
        needs.all += needs.callers + self.mark_cgroups(contents.tasks);
        needs
    }

    /// Gives the memory of the tasks that are marked, and of the cgroups.
    fn mark_cgroups(&mut self, tasks: &TaskList) -> usize {
        let (mut bytes, mut unused) = (0, 0);
        for (index, task) in yielding(tasks.tasks.iter()) {
            if self.tasks[index + 1] != 0 {
                self.cgroups[task.cgroup as usize] = 1;
                bytes += TASK_BYTES;
            }
        }
        for (index, cgroup) in yielding(tasks.cgroups.iter()) {
            match self.cgroups[index + 1] {
                0 => unused += cgroup_bytes(cgroup),
                _ => bytes += cgroup_bytes(cgroup),
            }
        }
        bytes + unused.min(self.room_for_unused_cgroups)
    }

    /// Removes what the last census found unused, and leaves each list fit for a spill.
    #[inline(never)]
    pub(super) fn sweep(&mut self, contents: &mut Contents<'_>) {
        self.sweep_stacks(contents.stacks, contents.frames);
        self.spare_cgroups(contents.tasks);
        self.sweep_cgroups(contents.tasks);
        self.sweep_tasks(contents.tasks);
        self.symbols.sweep(contents.images);
        let mut renumber = |Details { key, labels, .. }: &mut Details, _| {
            labels.waker_stack = self.stacks[labels.waker_stack as usize];
            key.stack = self.stacks[key.stack as usize];
            key.task = self.tasks[key.task as usize];
            false
        };
        for list in &mut contents.lists {
            list.merge(&mut renumber, contents.losses);
        }
    }

    fn sweep_stacks(&mut self, stacks: &mut IndexedList<kprof_stack>, frames: &mut List<u64>) {
        let mut end = 0;
        self.stacks[0] = 0;
        stacks.rebuild(|index, mut stack, kept| {
            if self.stacks[index + 1] != 0 {
                let (first, depth) = (stack.first_frame as usize, usize::from(stack.depth));
                let hash = stack_hash(stack.end, &frames[first..][..depth]);
                frames.copy_within(first..first + depth, end);
                stack.first_frame = end as u32;
                end += depth;
                self.stacks[index + 1] = kept.push(hash, stack) as u32 + 1;
            }
        });
        frames.truncate(end);
    }

    /// Marks the unused cgroups that may stay.
    fn spare_cgroups(&mut self, tasks: &TaskList) {
        let freshness = |index: usize| u64::MAX / (tasks.spills - tasks.cgroups_seen[index] + 1);
        for (index, cgroup) in yielding(tasks.cgroups.iter()) {
            if self.cgroups[index + 1] == 0 {
                self.ranking.add(freshness(index), cgroup_bytes(cgroup));
            }
        }
        let mut cut = self.ranking.cut(self.room_for_unused_cgroups);
        for (index, cgroup) in yielding(tasks.cgroups.iter()) {
            if self.cgroups[index + 1] == 0 && cut.admits(freshness(index), cgroup_bytes(cgroup)) {
                self.cgroups[index + 1] = 1;
            }
        }
    }

    fn sweep_cgroups(&mut self, tasks: &mut TaskList) {
        let mut end = 0;
        self.cgroups[0] = 0;
        tasks.cgroups.rebuild(|index, mut cgroup, kept| {
            if self.cgroups[index + 1] == 0 {
                tasks.has_dropped_paths = true;
                return;
            }
            let (first, len) = (cgroup.path as usize, cgroup.path_len as usize);
            tasks.paths.copy_within(first..first + len, end);
            cgroup.path = end as u32;
            end += len;
            let new = kept.push(cgroup_hash(cgroup.id), cgroup);
            tasks.cgroups_seen[new] = tasks.cgroups_seen[index];
            self.cgroups[index + 1] = new as u32 + 1;
        });
        tasks.paths.truncate(end);
        tasks.cgroups_seen.truncate(tasks.cgroups.len());
    }

    fn sweep_tasks(&mut self, tasks: &mut TaskList) {
        self.tasks[0] = 0;
        tasks.tasks.rebuild(|index, mut task, kept| {
            if self.tasks[index + 1] != 0 {
                task.cgroup = self.cgroups[task.cgroup as usize];
                let new = kept.push(task_hash(&task), task);
                tasks.tasks_seen[new] = tasks.tasks_seen[index];
                self.tasks[index + 1] = new as u32 + 1;
            }
        });
        tasks.tasks_seen.truncate(tasks.tasks.len());
    }
}
