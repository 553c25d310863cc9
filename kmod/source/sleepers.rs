// SPDX-License-Identifier: GPL-2.0

//! When each task that is off the CPU left it, and when it was woken.
//!
//! Any CPU may claim a slot, so that takes a compare-and-swap. A task's own three events need no
//! ordering from here: the scheduler's run-queue locks already put them one after another.

use crate::sys::atomic::{AtomicU64, Ordering};
use crate::sys::mem::{List, NoMemory};
use crate::util::hash::{mix, spread};

/// How many slots a task may be in.
const WAYS: usize = 16;
const FREE: u64 = 0;
const ASLEEP: u64 = u64::MAX;

#[derive(Default)]
struct Sleeper {
    task: AtomicU64,
    left_ns: AtomicU64,
    woken_ns: AtomicU64,
}

pub(crate) struct Sleepers {
    slots: List<Sleeper>,
    /// Time before this is not counted.
    since_ns: AtomicU64,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Absence {
    pub(crate) asleep_ns: u64,
    pub(crate) waiting_ns: u64,
}

impl Sleepers {
    pub(crate) fn new(len: usize) -> Result<Self, NoMemory> {
        let mut slots = List::with_capacity(len)?;
        for _ in 0..len {
            slots.push(Sleeper::default())?;
        }
        Ok(Self {
            slots,
            since_ns: AtomicU64::new(0),
        })
    }

    fn ways(&self, task: u64) -> impl Iterator<Item = &Sleeper> {
        let first = spread(mix(0, task), self.slots.len().saturating_sub(WAYS));
        self.slots.iter().skip(first).take(WAYS)
    }

    fn find(&self, task: u64) -> Option<&Sleeper> {
        self.ways(task)
            .find(|slot| slot.task.load(Ordering::Relaxed) == task)
    }

    /// Notes that `task`, which is not 0, leaves the CPU. False if there is no room.
    pub(crate) fn leave(&self, task: u64, now_ns: u64, runnable: bool) -> bool {
        // Acquire pairs with the release in `come_back`: the last owner has read its times.
        let claim = |slot: &&Sleeper| {
            slot.task.load(Ordering::Relaxed) == FREE
                && slot
                    .task
                    .compare_exchange(FREE, task, Ordering::Acquire, Ordering::Relaxed)
                    .is_ok()
        };
        let Some(slot) = self.ways(task).find(claim) else {
            return false;
        };
        slot.left_ns.store(now_ns, Ordering::Relaxed);
        slot.woken_ns
            .store(if runnable { now_ns } else { ASLEEP }, Ordering::Relaxed);
        true
    }

    pub(crate) fn wake(&self, task: u64, now_ns: u64) {
        if let Some(slot) = self
            .find(task)
            .filter(|slot| slot.woken_ns.load(Ordering::Relaxed) == ASLEEP)
        {
            slot.woken_ns.store(now_ns, Ordering::Relaxed);
        }
    }

    /// Frees the task's slot and tells how it spent the time, if it was seen to leave.
    pub(crate) fn come_back(&self, task: u64, now_ns: u64) -> Option<Absence> {
        let slot = self.find(task)?;
        let left = slot.left_ns.load(Ordering::Relaxed);
        let woken = slot.woken_ns.load(Ordering::Relaxed);
        // Release pairs with the acquire in `leave`.
        slot.task.store(FREE, Ordering::Release);
        let left = left.max(self.since_ns.load(Ordering::Relaxed)).min(now_ns);
        let woken = woken.max(left).min(now_ns);
        Some(Absence {
            asleep_ns: woken.wrapping_sub(left),
            waiting_ns: now_ns.wrapping_sub(woken),
        })
    }

    /// Forgets the time that absent tasks have spent so far.
    pub(crate) fn restart(&self, now_ns: u64) {
        self.since_ns.store(now_ns, Ordering::Relaxed);
    }
}
