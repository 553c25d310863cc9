// SPDX-License-Identifier: GPL-2.0

//! The `direct` source: kprof's own counter, LVTPC entry and NMI handler on each CPU.

use super::engine::{review, Engine};
use super::environment::Environment;
use super::pace::Pace;
use crate::failure::{failure, Outcome};
use crate::pmu::counter::{Condition, Refusal, MAX_INTERVAL};
use crate::pmu::event::Event;
use crate::pmu::model::Pmu;
use crate::sys::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use crate::sys::clock::{self, spin_until};
use crate::sys::context::{HotplugThread, InNmi, IrqsOff};
use crate::sys::cpu::{self, CpusReadGuard};
use crate::sys::cpu_local::{InterruptSafe, NmiCell, PerCpuBox};
use crate::sys::interrupt::Interrupt;
use crate::sys::mem::{boxed, NoMemory};
use crate::sys::module::ModuleRef;
use crate::sys::nmi::{NmiHandler, NmiRegistration};
use crate::sys::percpu::per_cpu_box;
use crate::sys::pmu::{check_counter, LocalCounter, Reservation};
use crate::sys::sync::rcu;
use crate::table::lane::Lane;
use crate::table::recorder::Recorder;

/// For at most this long after an overflow, one NMI that has no other explanation is claimed.
const GRACE_MICROS: u64 = 20;
/// How long a stop waits for the NMI of an overflow. AMD processors can deliver it late.
const STOP_GRACE_MICROS: u64 = 100_000;

const SAMPLING: u32 = 0;
const STOPPING: u32 = 1;
/// Someone else has programmed the counter, so kprof no longer touches it.
const ABANDONED: u32 = 2;

/// In the place of a time: no inspection has found an overflow waiting.
const NOT_STALLED: u64 = u64::MAX;

/// One CPU's counter and what goes with it.
#[repr(align(128))]
struct DirectCpu {
    counter: LocalCounter,
    pace: NmiCell<Pace>,
    lane: Lane<Recorder, InNmi>,
    state: AtomicU32,
    /// The low half of the TSC when the last overflow was handled.
    handled_at: AtomicU32,
    /// The address that it interrupted; 0 once an NMI has been claimed in its name.
    handled_ip: AtomicU64,
    /// `handled_at` when an inspection last found an overflow waiting.
    stalled_at: AtomicU64,
    first_interval: u64,
}

// SAFETY: The pace and the lane are guarded by the NMI's token. The rest is atomic or unchanging.
unsafe impl InterruptSafe for DirectCpu {}

per_cpu_box! {
    struct ThisCpu(DirectCpu);
}

/// The machine-wide part: the handler, and the reservation that keeps perf out.
pub(super) struct Direct {
    // The handler goes first, so that it is gone before another run can get the counters.
    _handler: NmiRegistration,
    _reservation: Reservation,
}

impl Direct {
    pub(super) fn new(pmu: &Pmu, event: &Event) -> Outcome<Self> {
        if pmu.counters > 0 && !event.exists_on(pmu) {
            return Err(failure!(
                Missing,
                "this CPU's counters cannot count cycles; choose another event"
            ));
        }
        let reservation = reserve(pmu)?;
        Ok(Self {
            _handler: NmiRegistration::new::<Self>().map_err(|_| NoMemory)?,
            _reservation: reservation,
        })
    }

    /// Finds out, on this CPU, whether a run could start now.
    pub(super) fn check(pmu: &Pmu) -> Outcome {
        let _reservation = reserve(pmu)?;
        Ok(check_counter(&Event::kernel_cycles(pmu))?)
    }
}

impl Engine for Direct {
    type Context = InNmi;
    const MAX_RATE_HZ: Option<u64> = None;

    fn arm(
        &self,
        thread: &mut HotplugThread,
        lane: Lane<Recorder, InNmi>,
        event: &Event,
        mut pace: Pace,
    ) -> Outcome {
        let counter = LocalCounter::claim(thread, event)?;
        let first_interval = pace.next();
        let cpu = boxed(DirectCpu {
            counter,
            pace: NmiCell::new(pace),
            lane,
            state: AtomicU32::new(SAMPLING),
            handled_at: AtomicU32::new(0),
            handled_ip: AtomicU64::new(0),
            stalled_at: AtomicU64::new(NOT_STALLED),
            first_interval,
        })?;
        // Once the handler can see the counter, it must not look as if it had overflowed.
        cpu.counter.reload(first_interval);
        ThisCpu::replace(thread, Some(cpu));
        let started = ThisCpu::get_own(thread).map_or(Ok(()), DirectCpu::start);
        Ok(started.inspect_err(|_| release(thread))?)
    }

    fn disarm(&self, thread: &mut HotplugThread) {
        if let Some(cpu) = ThisCpu::get_own(thread) {
            cpu.inspect();
        }
        release(thread);
    }

    fn inspect(&self, run: &Environment) {
        let inspect = |irqs_off: &IrqsOff| {
            if let Some(cpu) = ThisCpu::get(irqs_off) {
                cpu.inspect();
            }
        };
        let hotplug_lock = CpusReadGuard::new();
        for id in (0..cpu::ids()).filter(|&id| run.covers(id)) {
            // SAFETY: An inspection only uses registers and atomics.
            unsafe { hotplug_lock.call(id, inspect) };
        }
    }
}

fn reserve(pmu: &Pmu) -> Outcome<Reservation> {
    let mediated = |module: ModuleRef<'_>| {
        module.name().starts_with(b"kvm") && module.has_flag(c"enable_mediated_pmu")
    };
    if pmu.counters == 0 {
        Err(failure!(Missing, "this machine has no PMU that kprof can program; in a VM, have the host pass one through"))
    } else if ModuleRef::all(&rcu::read_lock()).any(mediated) {
        Err(failure!(Missing, "KVM's mediated PMU takes the counters and tells only perf; load KVM without enable_mediated_pmu"))
    } else {
        Reservation::new(pmu).ok_or_else(|| Refusal::Held.into())
    }
}

/// Stops this CPU's counter, waits for any NMI that it owes, and puts the registers back.
fn release(thread: &mut HotplugThread) {
    let Some(cpu) = ThisCpu::get_own(thread) else {
        return;
    };
    let ours = cpu.state.load(Relaxed) == SAMPLING;
    if ours {
        cpu.state.store(STOPPING, Relaxed);
        cpu.counter.halt();
        if !spin_until(STOP_GRACE_MICROS, || cpu.counter.overflowed().is_none()) {
            cpu.lane.meters().disturbed.add(1);
        }
        spin_until(GRACE_MICROS, || false);
    }
    if let Some(cpu) = ThisCpu::replace(thread, None).filter(|_| ours) {
        cpu.counter.restore();
    }
}

impl DirectCpu {
    fn start(&self) -> Result<(), Refusal> {
        self.counter.start(self.first_interval)
    }

    /// Notices a counter that was wiped or taken away, and restarts it if it is still free.
    fn inspect(&self) {
        if self.state.load(Relaxed) != SAMPLING {
            return;
        }
        let handled_at = || u64::from(self.handled_at.load(Relaxed));
        let before = handled_at();
        let condition = self.counter.condition();
        let waiting = self.counter.overflowed().is_some();
        if condition == Condition::Taken {
            self.state.store(ABANDONED, Relaxed);
            self.lane.meters().disturbed.add(1);
            return;
        }
        // A counter that has overflowed may only be waiting for its NMI, and restarting it would
        // then leave that NMI unexplained. So it counts as damaged only if the last inspection
        // found it so too, and no sample has come since.
        let damaged = if waiting {
            self.stalled_at.swap(before, Relaxed) == before
        } else {
            condition == Condition::Wiped
        };
        if damaged && handled_at() == before {
            self.lane.meters().disturbed.add(1);
            self.stalled_at.store(NOT_STALLED, Relaxed);
            // If this fails too, the next inspection counts it again.
            let _ = self.start();
        }
    }

    #[inline(always)]
    fn try_sample(&self, nmi: &mut InNmi, interrupt: Interrupt<'_>) -> bool {
        let weight = self.pace.get(nmi).weight();
        self.lane.write(
            nmi,
            #[inline(always)]
            |recorder| recorder.try_sample(interrupt, weight),
        )
    }

    /// Counts any sample.
    #[inline(never)]
    fn sample<const TIMED: bool>(
        &self,
        nmi: &mut InNmi,
        interrupt: Interrupt<'_>,
        late: u64,
    ) -> bool {
        let began = TIMED.then(clock::ticks);
        // A timed sample goes the way that it would have gone, or its time would mislead.
        if !(TIMED && self.try_sample(nmi, interrupt)) {
            let weight = self.pace.get(nmi).weight();
            if self
                .lane
                .write(nmi, |recorder| recorder.sample(interrupt, weight))
            {
                self.lane.request_drain();
            }
        }
        if let Some(began) = began {
            review(self.lane.meters(), self.pace.get(nmi), began);
        }
        self.rearm(nmi, interrupt, late)
    }

    /// Reloading this late keeps the handler's own events from causing the next overflow.
    #[inline(always)]
    fn rearm(&self, nmi: &mut InNmi, interrupt: Interrupt<'_>, late: u64) -> bool {
        self.handled_at.store(clock::ticks() as u32, Relaxed);
        self.handled_ip.store(interrupt.frame().ip, Relaxed);
        self.counter.reload(self.pace.get(nmi).next_after(late));
        self.counter.unmask();
        true
    }

    /// Whether an NMI that found no overflow is the counter's all the same.
    #[cold]
    #[inline(never)]
    fn claim_late_nmi(&self, nmi: &mut InNmi, interrupt: Interrupt<'_>) -> bool {
        let since = (clock::ticks() as u32).wrapping_sub(self.handled_at.load(Relaxed));
        let grace = GRACE_MICROS.wrapping_mul(clock::tsc_khz().into()) / 1000;
        let ip = self.handled_ip.swap(0, Relaxed);
        let ours = ip != 0
            && self
                .pace
                .get(nmi)
                .is_echo(since.into(), ip == interrupt.frame().ip, grace);
        if ours {
            self.counter.unmask();
        }
        ours
    }

    /// Deals with an overflow of a counter that is stopping, or is someone else's.
    #[cold]
    #[inline(never)]
    fn claim_without_sample(&self) -> bool {
        let ours = self.state.load(Relaxed) == STOPPING;
        if ours {
            self.counter.reload(MAX_INTERVAL);
            self.counter.unmask();
        }
        ours
    }
}

// SAFETY: It only uses registers, atomics and this CPU's table, and queues an irq_work.
unsafe impl NmiHandler for Direct {
    /// The usual sample makes no call but its last, so that few registers need saving.
    #[inline(always)]
    fn handle(nmi: &mut InNmi, interrupt: Interrupt<'_>) -> bool {
        let Some(cpu) = ThisCpu::get(interrupt.irqs_off()) else {
            return false;
        };
        let Some(late) = cpu.counter.overflowed() else {
            return cpu.claim_late_nmi(nmi, interrupt);
        };
        if cpu.state.load(Relaxed) != SAMPLING {
            return cpu.claim_without_sample();
        }
        if cpu.pace.get(nmi).is_due() {
            return cpu.sample::<true>(nmi, interrupt, late);
        }
        if !cpu.try_sample(nmi, interrupt) {
            return cpu.sample::<false>(nmi, interrupt, late);
        }
        cpu.rearm(nmi, interrupt, late)
    }
}
