// SPDX-License-Identifier: GPL-2.0

//! What a probe measures on one CPU besides its table.

use crate::sys::atomic::{AtomicU64, Ordering};

/// A count that only one CPU adds to, from one context, and so without a locked instruction.
#[derive(Default)]
pub(crate) struct Meter(AtomicU64);

impl Meter {
    #[inline(always)]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub(crate) fn add(&self, amount: u64) {
        self.0
            .store(self.get().wrapping_add(amount), Ordering::Relaxed);
    }
}

/// These only ever rise.
#[derive(Default)]
pub(crate) struct Meters {
    /// TSC ticks spent in handlers. For samples, this is an estimate from those that were timed.
    pub(crate) ticks: Meter,
    /// Interrupts that were not samples.
    pub(crate) idle_interrupts: Meter,
    pub(crate) disturbed: Meter,
    pub(crate) throttled: Meter,
    /// Time for which no interrupt could come.
    pub(crate) blind_ns: Meter,
}

impl Meters {
    /// All of them, in the order of the fields.
    pub(crate) fn read(&self) -> [u64; 5] {
        [
            &self.ticks,
            &self.idle_interrupts,
            &self.disturbed,
            &self.throttled,
            &self.blind_ns,
        ]
        .map(Meter::get)
    }
}
