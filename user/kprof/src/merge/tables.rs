// SPDX-License-Identifier: MIT OR Apache-2.0
//! The rows, arcs and sleeps of the sum, and the stacks and processes that they refer to.

use super::places::{Builds, Places};
use super::{Error, add_scaled};
use crate::capture::file::{MAX_ENTRIES, MAX_FRAMES, MAX_NAMES};
use crate::capture::{Arc, Capture, Location, Row, Sleep, Stack, StackEnd, Task};
use rustc_hash::FxHashMap;
use std::hash::Hash;

/// Gives each distinct value an index, from 1 on: entry 0 of a capture's tables stands for none.
struct Indexes<T>(FxHashMap<T, u32>);

impl<T> Default for Indexes<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Hash + Eq> Indexes<T> {
    fn of(&mut self, value: T) -> u32 {
        let next = self.0.len() as u32 + 1;
        *self.0.entry(value).or_insert(next)
    }

    fn in_order(self) -> impl Iterator<Item = T> {
        let mut values = Vec::from_iter(self.0);
        values.sort_unstable_by_key(|&(_, index)| index);
        values.into_iter().map(|(value, _)| value)
    }
}

/// Each map's key is an entry with its counts at 0.
#[derive(Default)]
pub(super) struct Tables {
    places: Places,
    /// A process id means nothing on another machine, so processes are told apart by name.
    tasks: Indexes<String>,
    stacks: Indexes<(Box<[Location]>, StackEnd)>,
    frames: usize,
    rows: FxHashMap<Row, [u64; 2]>,
    arcs: FxHashMap<Arc, u64>,
    sleeps: FxHashMap<Sleep, [u64; 3]>,
}

impl Tables {
    /// Adds `capture`, whose distinct locations are given, with each sample as `scale` samples.
    pub(super) fn add(
        &mut self,
        capture: &Capture,
        locations: &[Location],
        scale: u64,
        builds: &Builds,
    ) -> Result<(), Error> {
        let places = self.places.translate(capture, locations, builds);
        let (mut tasks, mut stacks) = (vec![0], vec![0]);
        tasks.extend((capture.tasks[1..].iter()).map(|task| self.tasks.of(task.name.clone())));
        for (index, stack) in (1..).zip(&capture.stacks[1..]) {
            let callers = capture.callers(index).iter().map(|at| places[at]);
            let known = self.stacks.0.len();
            stacks.push(self.stacks.of((callers.collect(), stack.end)));
            self.frames += (self.stacks.0.len() - known) * usize::from(stack.depth);
        }

        for row in &capture.rows {
            let key = Row {
                location: places[&row.location],
                stack: stacks[row.stack as usize],
                task: tasks[row.task as usize],
                weight: 0,
                interrupts: 0,
                ..*row
            };
            let [weight, interrupts] = self.rows.entry(key).or_default();
            add_scaled(weight, row.weight, scale)?;
            add_scaled(interrupts, row.interrupts, 1)?;
        }
        for arc in &capture.arcs {
            let key = Arc {
                caller: places[&arc.caller],
                callee: places[&arc.callee],
                calls: 0,
            };
            add_scaled(self.arcs.entry(key).or_default(), arc.calls, 1)?;
        }
        for sleep in &capture.sleeps {
            let key = Sleep {
                location: places[&sleep.location],
                stack: stacks[sleep.stack as usize],
                task: tasks[sleep.task as usize],
                ..Sleep::default()
            };
            let sums = self.sleeps.entry(key).or_default().iter_mut();
            for (sum, count) in sums.zip([sleep.count, sleep.asleep_ns, sleep.waiting_ns]) {
                add_scaled(sum, count, 1)?;
            }
        }
        self.check_size()
    }

    /// Refuses a sum that could be written but not read again.
    fn check_size(&self) -> Result<(), Error> {
        let sizes = [
            (self.places.symbols(), MAX_NAMES),
            (self.tasks.0.len(), MAX_NAMES),
            (self.stacks.0.len(), MAX_ENTRIES),
            (self.frames, MAX_FRAMES),
            (self.rows.len(), MAX_ENTRIES),
            (self.arcs.len(), MAX_ENTRIES),
            (self.sleeps.len(), MAX_ENTRIES),
        ];
        match sizes.iter().all(|&(size, limit)| (size as u64) < limit) {
            true => Ok(()),
            false => Err(Error::TooLarge),
        }
    }

    /// A capture that has no run yet.
    pub(super) fn finish(self) -> Capture {
        let mut capture = Capture {
            images: self.places.finish(),
            ..Capture::default()
        };
        capture.tasks.extend(self.tasks.in_order().map(|name| Task {
            name,
            ..Task::default()
        }));
        for (callers, end) in self.stacks.in_order() {
            capture.stacks.push(Stack {
                first_frame: capture.frames.len() as u32,
                depth: callers.len() as u16,
                end,
            });
            capture.frames.extend(callers);
        }
        let row = |(key, [weight, interrupts]): (Row, [u64; 2])| Row {
            weight,
            interrupts,
            ..key
        };
        let arc = |(key, calls): (Arc, u64)| Arc { calls, ..key };
        let sleep = |(key, [count, asleep_ns, waiting_ns]): (Sleep, [u64; 3])| Sleep {
            count,
            asleep_ns,
            waiting_ns,
            ..key
        };
        capture.rows.extend(self.rows.into_iter().map(row));
        capture.arcs.extend(self.arcs.into_iter().map(arc));
        capture.sleeps.extend(self.sleeps.into_iter().map(sleep));
        capture.arcs.sort_unstable();
        capture.sleeps.sort_unstable();
        capture
    }
}
