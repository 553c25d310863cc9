// SPDX-License-Identifier: GPL-2.0

//! What `direct` does on one CPU, whose counters share one LVTPC entry and one NMI.

use super::direct_counter::DirectCounter;
use super::engine::Pacer;
use crate::failure::{failure, Outcome};
use crate::plan::events::{Events, Sampled};
use crate::pmu::counter::Refusal;
use crate::pmu::event::Event;
use crate::pmu::placement::MAX_EVENTS;
use crate::sys::atomic::{AtomicU64, Ordering::Relaxed};
use crate::sys::clock;
use crate::sys::context::{CpuControl, InNmi, IrqsOff};
use crate::sys::cpu_local::{InterruptSafe, PerCpuBox};
use crate::sys::interrupt::Interrupt;
use crate::sys::mem::{boxed, List, NoMemory};
use crate::sys::nmi::{nmi_entry, Entry, NmiHandler, NmiRegistration, Turn};
use crate::sys::percpu::per_cpu_box;
use crate::sys::pmu::LocalCounter;
use crate::sys::prelude::*;
use crate::sys::timer::{Tick, Ticker};
use crate::table::lane::Lane;
use crate::table::recorder::Recorder;

/// How long the NMI of an overflow that another has found may take to come. On a busy CPU, perf's
/// 100 ms would hide every other device's NMI, and hold up a stop for as long on each CPU.
const MERGED_GRACE_MICROS: u64 = 1000;
/// The same for one that comes at the very same instruction. A vCPU can be paused between the two.
const BACK_TO_BACK_MICROS: u64 = 100_000;

/// The NMIs that may still come, for overflows that have been dealt with in other counters' NMIs.
#[derive(Default)]
struct Merged {
    count: AtomicU64,
    /// By the TSC, when the last of those was found, and the address that it interrupted.
    at: AtomicU64,
    ip: AtomicU64,
}

impl Merged {
    fn owed_within(&self, micros: u64) -> u64 {
        let age = clock::ticks().wrapping_sub(self.at.load(Relaxed));
        if age < clock::micros_to_ticks(micros) {
            self.count.load(Relaxed)
        } else {
            0
        }
    }

    fn owed(&self) -> u64 {
        self.owed_within(MERGED_GRACE_MICROS)
    }

    /// Overflows behind a masked LVTPC raise no NMI, so the count must not just go on rising.
    fn add(&self, overflows: u64, ip: u64) {
        let count = self.owed().saturating_add(overflows);
        self.count.store(count.min(MAX_EVENTS as u64 - 1), Relaxed);
        self.at.store(clock::ticks(), Relaxed);
        self.ip.store(ip, Relaxed);
    }

    fn claim(&self, ip: u64) -> bool {
        let owed = if ip == self.ip.load(Relaxed) {
            self.owed_within(BACK_TO_BACK_MICROS)
        } else {
            self.owed()
        };
        let left = owed.checked_sub(1);
        left.inspect(|&left| self.count.store(left, Relaxed))
            .is_some()
    }
}

pub(super) struct DirectCpu {
    /// This is not in the list, so that a run of one event finds it without a load.
    first: DirectCounter,
    others: List<KBox<DirectCounter>>,
    merged: Merged,
    _inspections: Ticker,
}

// SAFETY: The pacers and the lanes are guarded by the NMI's token. The rest is atomic or
// unchanging, and no drop cares for its CPU.
unsafe impl InterruptSafe for DirectCpu {}

per_cpu_box! {
    pub(super) struct ThisCpu(DirectCpu);
}

/// The handler of a run of one event.
struct Alone<const STACKS: bool>;
/// The handler of a run of several events.
struct Several;

nmi_entry!(kprof_nmi_handler, Alone<false>);
nmi_entry!(kprof_nmi_stacks, Alone<true>);
nmi_entry!(kprof_nmi_several, Several);

pub(super) fn register(events: &Events, stacks: bool) -> Result<NmiRegistration, NoMemory> {
    let entry: Entry = match events.len() {
        1 if stacks => kprof_nmi_stacks,
        1 => kprof_nmi_handler,
        _ => kprof_nmi_several,
    };
    // SAFETY: The macro has made it.
    unsafe { NmiRegistration::new(entry, Turn::First) }.map_err(|_| NoMemory)
}

impl DirectCpu {
    /// Every counter is claimed before any is started, so all find the LVTPC as it was.
    #[inline(never)]
    pub(super) fn new(
        cpu: &CpuControl,
        lane: &Lane<Recorder, InNmi>,
        events: &Events,
        pacer: &dyn Fn(&Sampled) -> Pacer,
    ) -> Outcome<KBox<Self>> {
        let found = events.with_list(|list| LocalCounter::find(cpu, list));
        let numbers = found.map_err(|refusal| match refusal {
            Refusal::TooFew(conflict) => failure!(Missing, "CPU {} has too few free counters for {}; leave an event out, or turn off the firmware's monitoring in the BIOS", cpu.id(), events.names(conflict)),
            other => other.into(),
        })?;
        let claim = |at: usize| -> Result<_, Refusal> {
            let (sampled, len) = (&events[at], events.len());
            let counter = LocalCounter::claim(cpu, numbers[at], &sampled.event, len == 1)?;
            Ok(DirectCounter::new(
                counter,
                lane.clone(),
                sampled.index,
                len,
                pacer(sampled),
            ))
        };
        let mut others = List::new();
        for at in 1..events.len() {
            others.push(Self::boxed_counter(|| claim(at))?)?;
        }
        Ok(boxed(Self {
            first: claim(0)?,
            others,
            merged: Merged::default(),
            _inspections: Ticker::start::<Self>(cpu)?,
        })?)
    }

    /// This has a stack frame of its own, since a counter is large.
    #[inline(never)]
    fn boxed_counter(
        claim: impl FnOnce() -> Result<DirectCounter, Refusal>,
    ) -> Outcome<KBox<DirectCounter>> {
        Ok(boxed(claim()?)?)
    }

    #[inline(always)]
    fn counters(&self) -> impl Iterator<Item = &DirectCounter> {
        core::iter::once(&self.first).chain(self.others.iter().map(|other| &**other))
    }

    /// Even after a failure, it must be stopped.
    pub(super) fn start(&self, irqs_off: &IrqsOff) -> Result<(), Refusal> {
        // An overflow of one would mask the LVTPC, and the next would take that for a refusal.
        self.counters().try_for_each(|one| one.start(irqs_off))?;
        self.counters().for_each(|one| one.begin(irqs_off));
        Ok(())
    }

    /// Stops the counters, and puts the registers back. If it is `patient` and an NMI is still
    /// owed, it gives false, and is to be called again.
    pub(super) fn stop(&self, irqs_off: &IrqsOff, patient: bool) -> bool {
        self.inspect(irqs_off);
        let mut is_quiet = true;
        self.counters()
            .for_each(|one| is_quiet &= one.stop(irqs_off));
        if patient && !(is_quiet && self.merged.owed() == 0) {
            return false;
        }
        // Whoever has taken a counter needs the LVTPC as it is.
        let with_lvtpc = !self.counters().any(DirectCounter::is_abandoned);
        self.counters()
            .for_each(|one| one.release(irqs_off, with_lvtpc));
        true
    }

    /// Lends a counter to `event` for one interrupt, and gives its gap.
    pub(super) fn try_out(&self, irqs_off: &IrqsOff, event: &Event, patience: u64) -> Option<u64> {
        self.first.try_out(irqs_off, event, patience)
    }

    fn inspect(&self, irqs_off: &IrqsOff) {
        let handled_at = || self.counters().map(DirectCounter::handled_at).max();
        for one in self.counters() {
            let before = handled_at();
            one.inspect(irqs_off, || {
                self.counters().any(|any| any.has_overflowed(irqs_off)) || handled_at() != before
            });
        }
    }
}

// SAFETY: It only uses registers and atomics.
unsafe impl Tick for DirectCpu {
    fn tick(irqs_off: &IrqsOff) {
        if let Some(cpu) = ThisCpu::get(irqs_off) {
            cpu.inspect(irqs_off);
            cpu.counters().for_each(DirectCounter::forgive);
        }
    }
}

// SAFETY: It only uses registers, atomics and this CPU's table, and queues an irq_work.
unsafe impl<const STACKS: bool> NmiHandler for Alone<STACKS> {
    #[inline(always)]
    fn handle(nmi: &mut InNmi, interrupt: Interrupt<'_>) -> bool {
        let Some(cpu) = ThisCpu::get(interrupt.irqs_off()) else {
            return false;
        };
        cpu.first.handle_alone::<STACKS>(nmi, interrupt)
    }
}

// SAFETY: Likewise.
unsafe impl NmiHandler for Several {
    fn handle(nmi: &mut InNmi, interrupt: Interrupt<'_>) -> bool {
        let Some(cpu) = ThisCpu::get(interrupt.irqs_off()) else {
            return false;
        };
        let (mut found, mut tested_while_masked) = (0_u64, 0_usize);
        for one in cpu.counters() {
            if one.handle_among(nmi, interrupt) {
                found = found.wrapping_add(1);
            } else if found == 0 {
                tested_while_masked = tested_while_masked.wrapping_add(1);
            }
        }
        if found == 0 && !cpu.counters().any(|one| one.unmask(interrupt.irqs_off())) {
            return false;
        }
        // A counter that overflowed between its test and the unmasking has raised no NMI.
        for one in cpu.counters().take(tested_while_masked) {
            found = found.wrapping_add(one.handle_among(nmi, interrupt).into());
        }
        let ip = interrupt.frame().ip;
        match found.checked_sub(1) {
            None => cpu.merged.claim(ip) || cpu.counters().any(|one| one.explains(nmi, interrupt)),
            Some(0) => true,
            Some(merged) => {
                cpu.merged.add(merged, ip);
                true
            }
        }
    }
}
