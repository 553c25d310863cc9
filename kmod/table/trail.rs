// SPDX-License-Identifier: GPL-2.0

//! A CPU's latest samples with their times, for finding those that fell in a slow interval.

use core::ops::RangeInclusive;
use core::sync::atomic::fence;

use crate::sys::atomic::AtomicU64;
use crate::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::mem::{List, NoMemory};
use crate::util::abi::kprof_inside;

const LEN: u64 = 4096;

#[derive(Default)]
struct Step {
    ns: AtomicU64,
    task: AtomicU64,
    location: AtomicU64,
    weight: AtomicU64,
}

/// A ring that one CPU's sampler writes, and any thread reads.
pub(crate) struct Trail {
    steps: List<Step>,
    /// How many have been written.
    head: AtomicU64,
}

impl Trail {
    pub(crate) fn new() -> Result<Self, NoMemory> {
        let mut steps = List::with_capacity(LEN as usize)?;
        (0..LEN).try_for_each(|_| steps.push(Step::default()))?;
        Ok(Self {
            steps,
            head: AtomicU64::new(0),
        })
    }

    pub(crate) fn push(&self, ns: u64, task: u64, sample: kprof_inside) {
        let head = self.head.load(Relaxed);
        let Some(step) = self.steps.get((head % LEN) as usize) else {
            return;
        };
        // Pairs with the fence in `find`: whoever sees any of this step sees this head too.
        fence(Release);
        step.ns.store(ns, Relaxed);
        step.task.store(task, Relaxed);
        step.location.store(sample.location, Relaxed);
        step.weight.store(sample.weight, Relaxed);
        // Pairs with the first load in `find`.
        self.head.store(head.wrapping_add(1), Release);
    }

    /// Gives `found` the samples of `task` in that time. False if some may have been overwritten.
    pub(crate) fn find(
        &self,
        task: u64,
        during: &RangeInclusive<u64>,
        mut found: impl FnMut(kprof_inside),
    ) -> bool {
        for index in (0..self.head.load(Acquire)).rev() {
            let step = &self.steps[(index % LEN) as usize];
            let (ns, its_task) = (step.ns.load(Relaxed), step.task.load(Relaxed));
            let sample = kprof_inside {
                location: step.location.load(Relaxed),
                weight: step.weight.load(Relaxed),
            };
            fence(Acquire);
            if self.head.load(Relaxed) - index >= LEN {
                return false;
            }
            if ns < *during.start() {
                break;
            }
            if its_task == task && during.contains(&ns) {
                found(sample);
            }
        }
        true
    }
}
