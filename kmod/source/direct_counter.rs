// SPDX-License-Identifier: GPL-2.0

//! What `direct` does with one counter. All of it runs on the counter's CPU, in an NMI or with
//! interrupts off.

use super::engine::Pacer;
use super::trial;
use crate::pmu::counter::{Condition, Refusal, MAX_INTERVAL};
use crate::pmu::event::Event;
use crate::sys::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use crate::sys::clock;
use crate::sys::context::{InNmi, IrqsOff};
use crate::sys::cpu_local::NmiCell;
use crate::sys::interrupt::Interrupt;
use crate::sys::pmu::LocalCounter;
use crate::table::lane::Lane;
use crate::table::recorder::Recorder;
use crate::util::math::div_or_keep;

/// For at most this long after an overflow, one NMI that has no other explanation is claimed.
const GRACE_MICROS: u64 = 20;
/// The events before a trial's interrupt.
const TRIAL_INTERVAL: u64 = 20_000;

const SAMPLING: u32 = 0;
/// The counter is lent to a trial, whose NMI has yet to come, or has come.
const TRYING: u32 = 1;
const TRIED: u32 = 2;
/// The counter is halted, and may owe an NMI.
const STOPPING: u32 = 3;
/// Someone else has programmed the counter, so kprof no longer touches it.
const ABANDONED: u32 = 4;
/// The registers are as they were found.
const RELEASED: u32 = 5;

/// In the place of a time: no inspection has found an overflow waiting.
const NOT_STALLED: u64 = u64::MAX;

/// A counter and what goes with it. Times are the TSC's.
#[repr(align(128))]
pub(super) struct DirectCounter {
    counter: LocalCounter,
    pacer: NmiCell<Pacer>,
    lane: Lane<Recorder, InNmi>,
    state: AtomicU32,
    /// When the last overflow was handled.
    handled_at: AtomicU64,
    /// The address that it interrupted; 0 once an NMI has been claimed in its name.
    handled_ip: AtomicU64,
    /// `handled_at` when an inspection last found an overflow waiting.
    stalled_at: AtomicU64,
    /// Up to when the counter is known to have worked, or its blind time has been counted.
    accounted_at: AtomicU64,
    /// A trial has reloaded the counter ahead of an overflow's NMI. This lasts until an inspection.
    owes_nmi: AtomicBool,
    first_interval: u64,
    /// The index of its event in the run.
    event: u8,
    /// How many counters the run has on this CPU.
    counters: u64,
}

impl DirectCounter {
    pub(super) fn new(
        counter: LocalCounter,
        lane: Lane<Recorder, InNmi>,
        event: u8,
        counters: usize,
        mut pacer: Pacer,
    ) -> Self {
        Self {
            counter,
            first_interval: pacer.pace.next(),
            pacer: NmiCell::new(pacer),
            lane,
            state: AtomicU32::new(RELEASED),
            handled_at: AtomicU64::new(0),
            handled_ip: AtomicU64::new(0),
            stalled_at: AtomicU64::new(NOT_STALLED),
            accounted_at: AtomicU64::new(0),
            owes_nmi: AtomicBool::new(false),
            event,
            counters: counters as u64,
        }
    }

    /// Starts it, with no overflow in sight until [`Self::begin`]. Even after a failure, it must be
    /// stopped.
    pub(super) fn start(&self, irqs_off: &IrqsOff) -> Result<(), Refusal> {
        // A select that the CPU has altered would look like someone else's, and be left running.
        self.restart(irqs_off).inspect_err(|_| self.halt(irqs_off))
    }

    pub(super) fn begin(&self, irqs_off: &IrqsOff) {
        self.counter.load(irqs_off, self.first_interval);
    }

    fn halt(&self, irqs_off: &IrqsOff) {
        self.state.store(STOPPING, Relaxed);
        self.counter.halt(irqs_off);
    }

    fn restart(&self, irqs_off: &IrqsOff) -> Result<(), Refusal> {
        // Once the handler heeds the counter, it must not look as if it had overflowed.
        self.counter.load(irqs_off, MAX_INTERVAL);
        self.state.store(SAMPLING, Relaxed);
        self.accounted_at.store(clock::ticks(), Relaxed);
        self.counter.start(irqs_off, MAX_INTERVAL)
    }

    /// Stops counting. False if an NMI is still owed.
    pub(super) fn stop(&self, irqs_off: &IrqsOff) -> bool {
        let mut is_intact = true;
        if self.state.load(Relaxed) == SAMPLING {
            // A counter that was wiped reads as if it had overflowed, and owes nothing.
            is_intact = self.counter.condition(irqs_off) == Condition::Intact;
            self.halt(irqs_off);
        }
        let owes_nmi = || self.has_overflowed(irqs_off) || self.owes_nmi.load(Relaxed);
        !(is_intact && self.state.load(Relaxed) == STOPPING && owes_nmi())
    }

    /// Puts back the registers of a counter that has stopped, and the LVTPC if `with_lvtpc`.
    pub(super) fn release(&self, irqs_off: &IrqsOff, with_lvtpc: bool) {
        if self.state.load(Relaxed) != STOPPING {
            return;
        }
        if self.has_overflowed(irqs_off) {
            self.count_disturbance();
        }
        clock::delay_micros(GRACE_MICROS);
        self.state.store(RELEASED, Relaxed);
        if with_lvtpc {
            self.counter.restore(irqs_off);
        } else {
            self.counter.restore_own(irqs_off);
        }
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.state.load(Relaxed) == ABANDONED
    }

    fn is_held(&self) -> bool {
        self.state.load(Relaxed) < ABANDONED
    }

    pub(super) fn has_overflowed(&self, irqs_off: &IrqsOff) -> bool {
        self.is_held() && self.counter.overflowed(irqs_off).is_some()
    }

    pub(super) fn handled_at(&self) -> u64 {
        self.handled_at.load(Relaxed)
    }

    /// An NMI that a trial has left owing has had the time to come.
    pub(super) fn forgive(&self) {
        self.owes_nmi.store(false, Relaxed);
    }

    /// Lends the counter to `event` for one interrupt, and gives its gap.
    pub(super) fn try_out(&self, irqs_off: &IrqsOff, event: &Event, patience: u64) -> Option<u64> {
        let counter = &self.counter;
        if self.state.load(Relaxed) != SAMPLING || counter.condition(irqs_off) != Condition::Intact
        {
            return None;
        }
        // If that is because it was wiped, an inspection must find it so.
        counter.events_left(irqs_off)?;
        counter.halt(irqs_off);
        let left = counter.events_left(irqs_off);
        let gap = left.and_then(|_| {
            self.state.store(TRYING, Relaxed);
            counter.load(irqs_off, TRIAL_INTERVAL);
            let gap = trial::gap(
                || counter.resume_with(irqs_off, event),
                || self.state.load(Relaxed) == TRIED,
                patience,
            );
            counter.halt(irqs_off);
            self.state.store(SAMPLING, Relaxed);
            gap
        });
        // An overflow's NMI may be late, or may never come: KVM drops it when a counter is halted.
        if counter.overflowed(irqs_off).is_some() {
            self.owes_nmi.store(true, Relaxed);
        }
        counter.rearm(irqs_off, left.unwrap_or(self.first_interval));
        counter.resume(irqs_off);
        gap
    }

    /// Notices a counter that was wiped or taken away, and restarts it if it is still free.
    ///
    /// `is_busy` tells whether any counter's NMI has been on its way since this began. That masks
    /// the LVTPC, and so looks like damage.
    pub(super) fn inspect(&self, irqs_off: &IrqsOff, is_busy: impl FnOnce() -> bool) {
        match self.state.load(Relaxed) {
            SAMPLING => {}
            ABANDONED => return self.count_blind_time(),
            _ => return,
        }
        let before = self.handled_at.load(Relaxed);
        let condition = self.counter.condition(irqs_off);
        if condition == Condition::Taken {
            self.state.store(ABANDONED, Relaxed);
            return self.count_disturbance();
        }
        // A counter that has overflowed may only be waiting for its NMI, and restarting it would
        // then leave that NMI unexplained. So it counts as damaged only if the last inspection
        // found it so too, and no sample has come since.
        let damaged = if self.counter.overflowed(irqs_off).is_some() {
            self.stalled_at.swap(before, Relaxed) == before
        } else if condition == Condition::Wiped {
            !is_busy()
        } else {
            return self.accounted_at.store(clock::ticks(), Relaxed);
        };
        if damaged && self.handled_at.load(Relaxed) == before {
            self.count_disturbance();
            self.stalled_at.store(NOT_STALLED, Relaxed);
            // If this fails too, the next inspection counts it again.
            let _ = self.restart(irqs_off);
            self.begin(irqs_off);
        }
    }

    fn count_disturbance(&self) {
        self.lane.meters().disturbed.add(1);
        self.count_blind_time();
    }

    /// Counts the time since the last sign that the counter worked. A CPU is blind for the mean
    /// of its counters' times.
    fn count_blind_time(&self) {
        let now = clock::ticks();
        let since = self
            .accounted_at
            .swap(now, Relaxed)
            .max(self.handled_at.load(Relaxed));
        self.lane.meters().blind_ns.add(div_or_keep(
            clock::ticks_to_ns(now.saturating_sub(since)),
            self.counters,
        ));
        self.lane.mark_used();
    }

    /// Calls `f` with its event's recorder. Unless the run has `SEVERAL`, that takes no search.
    #[inline(always)]
    fn record<const SEVERAL: bool>(
        &self,
        nmi: &mut InNmi,
        f: impl FnOnce(&mut Recorder) -> bool,
    ) -> bool {
        let event = if SEVERAL { self.event } else { 0 };
        self.lane.write(
            nmi,
            #[inline(always)]
            |first| match first.of_event(event) {
                Some(recorder) => f(recorder),
                None => false,
            },
        )
    }

    #[inline(always)]
    fn try_sample<const SEVERAL: bool>(&self, nmi: &mut InNmi, interrupt: Interrupt<'_>) -> bool {
        let weight = self.pacer.get(nmi).pace.weight();
        self.record::<SEVERAL>(
            nmi,
            #[inline(always)]
            |recorder| recorder.try_sample(interrupt, weight),
        )
    }

    /// Counts any sample.
    #[inline(never)]
    fn sample<const TIMED: bool, const SEVERAL: bool>(
        &self,
        nmi: &mut InNmi,
        interrupt: Interrupt<'_>,
        late: u64,
    ) -> bool {
        let began = TIMED.then(clock::ticks);
        // A timed sample goes the way that it would have gone, or its time would mislead.
        if !(TIMED && self.try_sample::<SEVERAL>(nmi, interrupt)) {
            let weight = self.pacer.get(nmi).pace.weight();
            if self.record::<SEVERAL>(nmi, |recorder| recorder.sample(interrupt, weight)) {
                self.lane.request_drain();
            }
            // A table's first sample always comes this way.
            self.lane.mark_used();
        }
        if let Some(began) = began {
            let pacer = self.pacer.get(nmi);
            pacer.pace.set_late(late);
            pacer.review(self.lane.meters(), began);
            self.counter.learn_masking(interrupt.irqs_off());
        }
        self.rearm(nmi, interrupt, late)
    }

    /// Reloading this late keeps the handler's own events from causing the next overflow.
    #[inline(always)]
    fn rearm(&self, nmi: &mut InNmi, interrupt: Interrupt<'_>, late: u64) -> bool {
        self.note_handled(interrupt);
        let interval = self.pacer.get(nmi).pace.next_after(late);
        self.counter.rearm(interrupt.irqs_off(), interval);
        true
    }

    #[inline(always)]
    fn note_handled(&self, interrupt: Interrupt<'_>) {
        self.handled_at.store(clock::ticks(), Relaxed);
        self.handled_ip.store(interrupt.frame().ip, Relaxed);
    }

    /// Deals with an NMI that found no overflow, and may be the counter's all the same.
    #[cold]
    #[inline(never)]
    fn claim_without_overflow(&self, nmi: &mut InNmi, interrupt: Interrupt<'_>) -> bool {
        let state = self.state.load(Relaxed);
        if state >= ABANDONED {
            return false;
        }
        // If it was the counter's, the LVTPC may be masked, and an overflow since then be lost.
        self.counter.unmask(interrupt.irqs_off());
        match self.counter.overflowed(interrupt.irqs_off()) {
            Some(late) if state == SAMPLING => self.sample::<false, false>(nmi, interrupt, late),
            Some(_) => self.claim_without_sample(interrupt),
            None => self.explains(nmi, interrupt),
        }
    }

    /// Whether an NMI that has found no overflow may be this counter's. It says so only once.
    pub(super) fn explains(&self, nmi: &mut InNmi, interrupt: Interrupt<'_>) -> bool {
        if !self.is_held() {
            return false;
        }
        if self.owes_nmi.swap(false, Relaxed) {
            return true;
        }
        let since = clock::ticks().wrapping_sub(self.handled_at.load(Relaxed));
        let grace = clock::micros_to_ticks(GRACE_MICROS);
        let ip = self.handled_ip.swap(0, Relaxed);
        ip != 0
            && self
                .pacer
                .get(nmi)
                .pace
                .is_echo(since, ip == interrupt.frame().ip, grace)
    }

    /// Deals with an overflow of a counter that is on trial, is stopping, or is someone else's.
    #[cold]
    #[inline(never)]
    fn claim_without_sample(&self, interrupt: Interrupt<'_>) -> bool {
        let state = self.state.load(Relaxed);
        if state >= ABANDONED {
            return false;
        }
        if state == TRYING {
            self.state.store(TRIED, Relaxed);
            self.counter.learn_masking(interrupt.irqs_off());
        }
        self.note_handled(interrupt);
        self.counter.rearm(interrupt.irqs_off(), MAX_INTERVAL);
        true
    }

    /// The usual sample makes no call but its last, so that few registers need saving.
    #[inline(always)]
    fn claim_overflow<const SEVERAL: bool, const STACKS: bool>(
        &self,
        nmi: &mut InNmi,
        interrupt: Interrupt<'_>,
        late: u64,
    ) -> bool {
        if self.state.load(Relaxed) != SAMPLING {
            return self.claim_without_sample(interrupt);
        }
        if self.pacer.get(nmi).pace.is_due() {
            return self.sample::<true, SEVERAL>(nmi, interrupt, late);
        }
        if STACKS || !self.try_sample::<SEVERAL>(nmi, interrupt) {
            return self.sample::<false, SEVERAL>(nmi, interrupt, late);
        }
        self.rearm(nmi, interrupt, late)
    }

    /// Deals with an NMI in a run of one event. With `STACKS`, no sample can take the quick way.
    #[inline(always)]
    pub(super) fn handle_alone<const STACKS: bool>(
        &self,
        nmi: &mut InNmi,
        interrupt: Interrupt<'_>,
    ) -> bool {
        match self.counter.overflowed(interrupt.irqs_off()) {
            Some(late) => self.claim_overflow::<false, STACKS>(nmi, interrupt, late),
            None => self.claim_without_overflow(nmi, interrupt),
        }
    }

    /// Deals with its overflow in a run of several events, which also unmasks the LVTPC. False if
    /// there is none.
    #[inline(never)]
    pub(super) fn handle_among(&self, nmi: &mut InNmi, interrupt: Interrupt<'_>) -> bool {
        let late = self.counter.overflowed(interrupt.irqs_off());
        late.is_some_and(|late| self.claim_overflow::<true, false>(nmi, interrupt, late))
    }

    /// False if the counter is not kprof's, and so nor is the LVTPC.
    pub(super) fn unmask(&self, irqs_off: &IrqsOff) -> bool {
        self.is_held()
            .then(|| self.counter.unmask(irqs_off))
            .is_some()
    }
}
