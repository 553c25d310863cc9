// SPDX-License-Identifier: GPL-2.0

//! What the sources of samples have in common.

use super::environment::Environment;
use super::pace::Pace;
use crate::failure::Outcome;
use crate::pmu::event::Event;
use crate::sys::clock;
use crate::sys::context::HotplugThread;
use crate::table::lane::Lane;
use crate::table::meters::Meters;
use crate::table::recorder::Recorder;

/// A way to interrupt a CPU after so many events.
pub(super) trait Engine: Send + Sync + 'static {
    /// The token that its handler has.
    type Context: 'static;
    /// The highest rate that it can keep, whatever a sample costs.
    const MAX_RATE_HZ: Option<u64>;

    fn arm(
        &self,
        thread: &mut HotplugThread,
        lane: Lane<Recorder, Self::Context>,
        event: &Event,
        pace: Pace,
    ) -> Outcome;
    /// Does nothing on a CPU that is not armed.
    fn disarm(&self, thread: &mut HotplugThread);
    /// Checks that each CPU is still being interrupted.
    fn inspect(&self, _: &Environment) {}
}

/// Ends a timed sample that `began` then.
#[inline(always)]
pub(super) fn review(meters: &Meters, pace: &mut Pace, began: u64) {
    let now = clock::ticks();
    let handlers = pace.review(began, now);
    let own = clock::ticks().wrapping_sub(now);
    meters.ticks.add(handlers.wrapping_add(own));
}
