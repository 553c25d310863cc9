// SPDX-License-Identifier: GPL-2.0

//! Trial interrupts, which show whether a source works and what its samples cost.
//!
//! Most of that cost is the interrupt's entry and exit, which no handler can time. So a CPU spins
//! on the TSC, where it cannot be preempted, and each interrupt shows as a gap.

use super::entry_cost::EntryCost;
use crate::sys::clock;

/// How long an attempt may spin. It doubles with each miss, up to the most.
const PATIENCE_MICROS: u32 = 2000;
const MOST_PATIENCE_MICROS: u32 = 16_000;

pub(super) struct Trial<'a> {
    cost: &'a mut EntryCost,
    wanted: u32,
    misses: u32,
    pub(super) is_first: bool,
    /// How many interrupts have been timed.
    pub(super) arrivals: u32,
}

impl<'a> Trial<'a> {
    /// Before a run. On a busy host, many attempts can miss.
    pub(super) fn first(cost: &'a mut EntryCost) -> Self {
        Self {
            cost,
            wanted: 9,
            misses: 20,
            is_first: true,
            arrivals: 0,
        }
    }

    /// In mid-run. Its gaps are enough to outvote a spoilt first trial.
    pub(super) fn again(cost: &'a mut EntryCost) -> Self {
        Self {
            cost,
            wanted: 3,
            misses: 0,
            is_first: false,
            arrivals: 0,
        }
    }

    /// Calls `attempt` with its patience in ticks, until enough of them have given a [`gap`].
    pub(super) fn run(&mut self, mut attempt: impl FnMut(u64) -> Option<u64>) {
        let mut patience = PATIENCE_MICROS;
        while self.arrivals < self.wanted {
            if let Some(gap) = attempt(clock::micros_to_ticks(patience.into())) {
                self.cost.add(gap);
                self.arrivals += 1;
            } else if self.misses == 0 {
                break;
            } else {
                self.misses -= 1;
                clock::sleep_micros(patience);
                patience = MOST_PATIENCE_MICROS.min(2 * patience);
            }
        }
    }
}

/// Calls `request`, spins until its interrupt has `arrived`, and gives the ticks that this took
/// away. The caller keeps the thread on the interrupt's CPU.
pub(super) fn gap(
    request: impl FnOnce(),
    arrived: impl Fn() -> bool,
    patience: u64,
) -> Option<u64> {
    let began = clock::ticks();
    let mut before = began;
    request();
    loop {
        let now = clock::ticks();
        if arrived() {
            return Some(clock::ticks().wrapping_sub(before));
        }
        if now.wrapping_sub(began) > patience {
            return None;
        }
        before = now;
    }
}
