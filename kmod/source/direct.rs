// SPDX-License-Identifier: GPL-2.0

//! The `direct` source: kprof's own counter, LVTPC entry and NMI handler on each CPU.

use super::buffers::CpuBuffer;
use super::pace::Pace;
use super::sample::review;
use crate::failure::{failure, Outcome};
use crate::pmu::counter::{Condition, Counter, Refusal, MAX_INTERVAL};
use crate::pmu::event::Event;
use crate::pmu::model::Pmu;
use crate::sys::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed, UnsafeCell};
use crate::sys::clock::{self, spin_until};
use crate::sys::cpu::{masked, HotplugThread, Local, Slot};
use crate::sys::interrupt::{Interrupt, NmiHandler, NmiRegistration};
use crate::sys::mem::{boxed, NoMemory};
use crate::sys::module::ModuleRef;
use crate::sys::pmu::{Hardware, Reservation};
use crate::sys::sync::{rcu, Arc};

/// For at most this long after an overflow, one NMI that has no other explanation is claimed.
const GRACE_MICROS: u64 = 20;
/// How long a stop waits for the NMI of an overflow. AMD processors can deliver it late.
const STOP_GRACE_MICROS: u64 = 100_000;

const SAMPLING: u32 = 0;
const STOPPING: u32 = 1;
/// Someone else has programmed the counter, so kprof no longer touches it.
const ABANDONED: u32 = 2;

/// One CPU's counter and what goes with it.
#[repr(align(128))]
struct DirectCpu {
    counter: Counter,
    /// Only the NMI handler uses this.
    pace: UnsafeCell<Pace>,
    buffer: Arc<CpuBuffer>,
    state: AtomicU32,
    /// The low half of the TSC when the last overflow was handled.
    handled_at: AtomicU32,
    /// What that interrupted; 0 once its grace is used up.
    handled_ip: AtomicU64,
    /// `handled_at` when an inspection last found an overflow waiting.
    stalled_at: AtomicU64,
    first_interval: u64,
}

// SAFETY: All but `pace` is `Sync`, and that has one user, which never runs inside itself.
unsafe impl Sync for DirectCpu {}

// SAFETY: The slots are numbered: 0 here, 1 in `perf.rs` and 2 in `mod.rs`.
static STATION: Slot<DirectCpu, 0> = unsafe { Slot::new() };

/// The machine-wide part: the handler, and the reservation that keeps perf out.
pub(super) struct Direct {
    // The handler goes first, so that it is gone before another can be registered.
    _handler: NmiRegistration,
    _reservation: Reservation,
}

impl Direct {
    pub(super) fn new(pmu: &Pmu) -> Outcome<Self> {
        let reservation = reserve(pmu)?;
        let handler = NmiRegistration::new::<Self>(&reservation).map_err(|_| NoMemory)?;
        Ok(Self {
            _handler: handler,
            _reservation: reservation,
        })
    }

    /// Finds out, on this CPU, whether a run could start now.
    pub(super) fn rehearse(pmu: &Pmu) -> Outcome {
        let _reservation = reserve(pmu)?;
        masked(|local| {
            Counter::claim(
                &hardware(local),
                &Pmu::detect(local),
                &Event::kernel_cycles(pmu),
            )
            .map(drop)
        })
        .map_err(Into::into)
    }

    pub(super) fn arm(
        &self,
        thread: &mut HotplugThread,
        buffer: Arc<CpuBuffer>,
        event: &Event,
        mut pace: Pace,
    ) -> Outcome {
        // Each CPU is asked for itself: firmware, and hybrid processors, make them differ.
        let counter = Counter::claim(
            &hardware(thread.local()),
            &Pmu::detect(thread.local()),
            event,
        )?;
        let first_interval = pace.next();
        let station = boxed(DirectCpu {
            counter,
            pace: UnsafeCell::new(pace),
            buffer,
            state: AtomicU32::new(SAMPLING),
            handled_at: AtomicU32::new(0),
            handled_ip: AtomicU64::new(0),
            stalled_at: AtomicU64::new(u64::MAX),
            first_interval,
        })?;
        // Once the handler can see the counter, it must not look as if it had overflowed.
        station
            .counter
            .reload(&hardware(thread.local()), first_interval);
        STATION.replace(thread, Some(station));
        let started = STATION
            .get(thread.local())
            .map_or(Ok(()), |station| station.start(thread.local()));
        started.inspect_err(|_| release(thread))
    }

    pub(super) fn disarm(&self, thread: &mut HotplugThread) {
        self.inspect(thread.local());
        release(thread);
    }

    /// Notices a counter that was wiped or taken away, and restarts it if it is still free.
    pub(super) fn inspect(&self, local: &Local) {
        let Some(station) = STATION
            .get(local)
            .filter(|station| station.state.load(Relaxed) == SAMPLING)
        else {
            return;
        };
        let (cpu, meters) = (hardware(local), &station.buffer.meters);
        let handled_at = || u64::from(station.handled_at.load(Relaxed));
        let before = handled_at();
        let condition = station.counter.condition(&cpu);
        let waiting = station.counter.overflowed(&cpu).is_some();
        if condition == Condition::Taken {
            station.state.store(ABANDONED, Relaxed);
            meters.disturbed.add(1);
            return;
        }
        // An NMI on its way looks like damage, but not at two inspections with no sample between.
        let damaged = match waiting {
            true => station.stalled_at.swap(before, Relaxed) == before,
            false => condition == Condition::Wiped,
        };
        if damaged && handled_at() == before {
            meters.disturbed.add(1);
            station.stalled_at.store(u64::MAX, Relaxed);
            // If this fails too, the next inspection counts it again.
            let _ = station.start(local);
        }
    }
}

#[inline(always)]
fn hardware(local: &Local) -> Hardware<'_> {
    // SAFETY: This file gives the value to nothing but a `Counter`.
    unsafe { Hardware::new(local) }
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
    let Some(station) = STATION.get(thread.local()) else {
        return;
    };
    let ours = station.state.load(Relaxed) == SAMPLING;
    if ours {
        let cpu = hardware(thread.local());
        station.state.store(STOPPING, Relaxed);
        station.counter.halt(&cpu);
        if !spin_until(STOP_GRACE_MICROS, || {
            station.counter.overflowed(&cpu).is_none()
        }) {
            station.buffer.meters.disturbed.add(1);
        }
        spin_until(GRACE_MICROS, || false);
    }
    if let Some(station) = STATION.replace(thread, None).filter(|_| ours) {
        station.counter.restore(&hardware(thread.local()));
    }
}

impl DirectCpu {
    fn start(&self, local: &Local) -> Outcome {
        Ok(self.counter.start(&hardware(local), self.first_interval)?)
    }

    /// Counts any sample.
    #[inline(never)]
    fn sample<const TIMED: bool>(
        &self,
        interrupt: Interrupt<'_>,
        pace: &mut Pace,
        late: u64,
    ) -> bool {
        let began = TIMED.then(clock::ticks);
        let weight = pace.weight();
        // SAFETY: The slot holds this CPU's buffer, which in this run only the handler records in.
        unsafe {
            // A timed sample goes the way that it would have gone, or its time would mislead.
            if !(TIMED && self.buffer.try_sample(&interrupt, weight)) {
                self.buffer
                    .record(|recorder| recorder.sample(&interrupt, weight));
            }
        }
        if let Some(began) = began {
            review(&self.buffer.meters, pace, began);
        }
        self.rearm(&interrupt, pace, late)
    }

    /// Reloading this late keeps the handler's own events from causing the next overflow.
    #[inline(always)]
    fn rearm(&self, interrupt: &Interrupt<'_>, pace: &mut Pace, late: u64) -> bool {
        let cpu = hardware(interrupt.local());
        self.handled_at.store(clock::ticks() as u32, Relaxed);
        self.handled_ip.store(interrupt.frame().ip, Relaxed);
        self.counter.reload(&cpu, pace.next_after(late));
        self.counter.unmask(&cpu);
        true
    }

    /// Whether an NMI that found no overflow is the counter's all the same.
    #[cold]
    #[inline(never)]
    fn explains(&self, interrupt: Interrupt<'_>, pace: &Pace) -> bool {
        let since = (clock::ticks() as u32).wrapping_sub(self.handled_at.load(Relaxed));
        let grace = GRACE_MICROS.wrapping_mul(clock::tsc_khz().into()) / 1000;
        let ip = self.handled_ip.swap(0, Relaxed);
        let ours = ip != 0 && pace.is_echo(since.into(), ip == interrupt.frame().ip, grace);
        if ours {
            self.counter.unmask(&hardware(interrupt.local()));
        }
        ours
    }

    /// Deals with an overflow that is no sample.
    #[cold]
    #[inline(never)]
    fn dismisses(&self, cpu: &Hardware<'_>) -> bool {
        let ours = self.state.load(Relaxed) == STOPPING;
        if ours {
            self.counter.reload(cpu, MAX_INTERVAL);
            self.counter.unmask(cpu);
        }
        ours
    }
}

impl NmiHandler for Direct {
    /// The usual sample makes no call but its last, so that few registers need saving.
    #[inline(always)]
    fn handle(interrupt: Interrupt<'_>) -> bool {
        let Some(station) = STATION.get(interrupt.local()) else {
            return false;
        };
        // SAFETY: Only this handler uses the pace, and NMIs do not nest.
        let pace = station.pace.with_mut(|pace| unsafe { &mut *pace });
        let Some(late) = station.counter.overflowed(&hardware(interrupt.local())) else {
            return station.explains(interrupt.again(), pace);
        };
        if station.state.load(Relaxed) != SAMPLING {
            return station.dismisses(&hardware(interrupt.local()));
        }
        if pace.is_due() {
            return station.sample::<true>(interrupt.again(), pace, late);
        }
        // SAFETY: The slot holds this CPU's buffer, which in this run only this handler records in.
        if !unsafe { station.buffer.try_sample(&interrupt, pace.weight()) } {
            return station.sample::<false>(interrupt.again(), pace, late);
        }
        station.rearm(&interrupt, pace, late)
    }
}
