// SPDX-License-Identifier: GPL-2.0

//! Merging tasks by name, once they are no longer sampled or there are too many.

use super::heat::{Heat, HeatRanking, Ranking};
use super::lists::{Details, Losses, Rows};
use crate::image::location::Location;
use crate::sys::mem::{List, NoMemory};
use crate::totals::list::yielding;
use crate::totals::tasks::{identity, is_secondary, task_hash, without_thread, TaskList};
use crate::util::abi::{kprof_task, KPROF_FOLDED_ID};
use crate::util::hash::spread;
use crate::util::plain::Plain;

/// So many of the hottest threads and processes keep their ids even when they are gone, and one
/// more for each `BUDGET_PER_FOREMOST` bytes.
const MIN_FOREMOST: usize = 6;
const BUDGET_PER_FOREMOST: usize = 1 << 20;
/// The bytes of the budget for each other thread, process, name or cgroup that is kept.
const BUDGET_PER_GROUP: usize = 4096;

/// Which threads keep their ids and names.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Threads {
    /// As with processes.
    Sampled,
    Foremost,
}

/// One detail that tasks can give up. Those that share it keep it or lose it together.
struct Rule {
    /// What a task shares with the others of its group; `None` if it does not have the detail.
    group: fn(&kprof_task) -> Option<kprof_task>,
    /// Whether the detail is an id, which is of little use once its task is gone.
    is_id: bool,
    is_of_threads: bool,
    /// `None` if nothing is left of the task.
    without: fn(&kprof_task) -> Option<kprof_task>,
}

fn without_tid(task: &kprof_task) -> kprof_task {
    let has_thread = task.tid != 0 || task.thread_name != [0; 16];
    kprof_task {
        tid: if has_thread { KPROF_FOLDED_ID } else { 0 },
        local_tid: 0,
        ..*task
    }
}

/// A task's process, or all that have been merged under its name.
fn process(task: &kprof_task) -> kprof_task {
    let is_merged = task.pid == KPROF_FOLDED_ID;
    kprof_task {
        pid: task.pid,
        name: if is_merged { task.name } else { [0; 16] },
        ..Plain::ZERO
    }
}

const RULES: [Rule; 5] = [
    // A thread's id.
    Rule {
        group: |task| (is_secondary(task) && task.tid != KPROF_FOLDED_ID).then(|| identity(task)),
        is_id: true,
        is_of_threads: true,
        without: |task| Some(without_tid(task)),
    },
    // A process's id.
    Rule {
        group: |task| (task.pid != KPROF_FOLDED_ID).then(|| process(task)),
        is_id: true,
        is_of_threads: false,
        without: |task| {
            Some(kprof_task {
                pid: KPROF_FOLDED_ID,
                local_pid: 0,
                ..without_tid(task)
            })
        },
    },
    // The name of threads that have lost their ids.
    Rule {
        group: |task| {
            (task.tid == KPROF_FOLDED_ID).then_some(kprof_task {
                thread_name: task.thread_name,
                ..process(task)
            })
        },
        is_id: false,
        is_of_threads: true,
        without: |task| Some(without_thread(task)),
    },
    // The cgroup of such threads and processes.
    Rule {
        group: |task| {
            let is_merged = task.pid == KPROF_FOLDED_ID || task.tid == KPROF_FOLDED_ID;
            (is_merged && task.cgroup != 0).then_some(kprof_task {
                cgroup: task.cgroup,
                ..Plain::ZERO
            })
        },
        is_id: false,
        is_of_threads: false,
        without: |task| Some(kprof_task { cgroup: 0, ..*task }),
    },
    // The name of processes that have lost their ids.
    Rule {
        group: |task| (task.pid == KPROF_FOLDED_ID).then(|| process(task)),
        is_id: false,
        is_of_threads: false,
        without: |_| None,
    },
];

/// What is known of one task during a fold.
#[derive(Clone, Copy, Default)]
struct Note {
    heat: Heat,
    is_dropped: bool,
    /// The number of the first task of its group; 0 if it is in none.
    first: u32,
    /// These three are of the whole group, and are set in its first task's note.
    group_heat: Heat,
    group_is_sampled: bool,
    group_stays: bool,
}

pub(super) struct TaskMerger {
    /// By the tasks' indexes.
    notes: List<Note>,
    /// A hash table of the groups' first numbers.
    firsts: List<u32>,
    hottest: HeatRanking,
    sampled: Ranking,
    foremost: usize,
    others: usize,
    /// A task that the totals have seen since this spill is still being sampled.
    since: u64,
}

impl TaskMerger {
    pub(super) fn new(tasks: &TaskList, limit: usize, since: u64) -> Result<Self, NoMemory> {
        Ok(Self {
            notes: List::filled(tasks.tasks.len(), Note::default())?,
            firsts: List::filled(2 * tasks.tasks.len(), 0)?,
            hottest: HeatRanking::new()?,
            sampled: Ranking::new()?,
            foremost: MIN_FOREMOST + limit / BUDGET_PER_FOREMOST,
            others: limit / BUDGET_PER_GROUP,
            since,
        })
    }

    /// Moves rows to the first of the tasks that have become alike. The rest are left unused.
    #[inline(never)]
    pub(super) fn merge(
        &mut self,
        spared: Threads,
        tasks: &mut TaskList,
        lists: &mut [&mut dyn Rows],
        losses: &mut Losses,
    ) {
        self.notes
            .iter_mut()
            .for_each(|note| note.heat = Heat::default());
        for list in lists.iter() {
            list.each(&mut |details, heat| {
                if let Some(index) = details.key.task.checked_sub(1) {
                    self.notes[index as usize].heat.add(heat);
                }
            });
        }
        for rule in &RULES {
            self.apply(rule, spared, tasks);
        }
        self.group(tasks, |task| Some(identity(task)));
        let mut to_first = |Details { key, .. }: &mut Details, _| {
            if let Some(index) = key.task.checked_sub(1) {
                key.task = self.notes[index as usize].first;
                // A user-mode address has its meaning only in one process.
                if tasks.tasks[index as usize].pid == KPROF_FOLDED_ID
                    && Location(key.location).is_user()
                {
                    key.location = Location::user(0).0;
                }
            }
            false
        };
        for list in lists {
            list.merge(&mut to_first, losses);
        }
        self.group(tasks, |task| Some(process(task)));
        self.choose(self.foremost, 0);
    }

    /// After [`Self::merge`], whether a task is of one of the few hottest processes or names.
    pub(super) fn is_foremost(&self, number: u32) -> bool {
        number != 0 && self.stays(number as usize - 1) == Some(true)
    }

    /// Whether a task's group has been chosen, if it has one.
    fn stays(&self, index: usize) -> Option<bool> {
        let first = self.notes[index].first.checked_sub(1)?;
        Some(self.notes[first as usize].group_stays)
    }

    fn apply(&mut self, rule: &Rule, spared: Threads, tasks: &mut TaskList) {
        self.group(tasks, rule.group);
        if rule.is_of_threads && spared == Threads::Foremost {
            self.choose(self.foremost, 0);
        } else if rule.is_id {
            self.choose(self.foremost, self.others);
        } else {
            self.choose(self.others, 0);
        }
        for (index, task) in yielding(tasks.tasks.iter_mut()) {
            if self.stays(index) == Some(false) {
                match (rule.without)(task) {
                    Some(less) => *task = less,
                    None => self.notes[index].is_dropped = true,
                }
            }
        }
    }

    /// Gives each task the first of its group, and adds up the groups.
    fn group(&mut self, tasks: &TaskList, group_of: fn(&kprof_task) -> Option<kprof_task>) {
        self.firsts.fill(0);
        for (index, task) in yielding(tasks.tasks.iter()) {
            let note = self.notes[index];
            let group = group_of(task).filter(|_| !note.is_dropped);
            let first = group.map_or(0, |group| {
                let is_alike = |number: u32| {
                    group_of(&tasks.tasks[number as usize - 1])
                        .is_some_and(|other| other.bytes() == group.bytes())
                };
                let mut at = spread(task_hash(&group), self.firsts.len());
                while self.firsts[at] != 0 && !is_alike(self.firsts[at]) {
                    at = (at + 1) % self.firsts.len();
                }
                if self.firsts[at] == 0 {
                    self.firsts[at] = index as u32 + 1;
                }
                self.firsts[at]
            });
            self.notes[index] = Note {
                heat: note.heat,
                is_dropped: note.is_dropped,
                first,
                ..Note::default()
            };
            if let Some(first) = first.checked_sub(1) {
                let first = &mut self.notes[first as usize];
                first.group_heat.add(note.heat);
                first.group_is_sampled |= tasks.tasks_seen[index] >= self.since;
            }
        }
    }

    /// Lets the `hottest` groups stay, and the `sampled` hottest of those that are still sampled.
    fn choose(&mut self, hottest: usize, sampled: usize) {
        let if_sampled = |note: &Note| {
            u64::from(note.group_is_sampled) * note.group_heat.lately.saturating_add(1)
        };
        for (_, note) in yielding(self.notes.iter()) {
            self.hottest.add(note.group_heat);
            self.sampled.add(if_sampled(note), 1);
        }
        let (mut hottest, mut sampled) = (self.hottest.cut(hottest), self.sampled.cut(sampled));
        // The newest go first, so that they win a tie.
        for (_, note) in yielding(self.notes.iter_mut().rev()) {
            note.group_stays =
                hottest.admits(note.group_heat) | sampled.admits(if_sampled(note), 1);
        }
    }
}
