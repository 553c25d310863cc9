// SPDX-License-Identifier: GPL-2.0

//! The `direct` source: kprof's own counters, LVTPC entry and NMI handler on each CPU.

use super::direct_cpu::{self, DirectCpu, ThisCpu};
use super::engine::{Engine, Pacer};
use super::trial::Trial;
use crate::failure::{failure, Outcome};
use crate::plan::events::{Events, Sampled};
use crate::pmu::counter::Refusal;
use crate::pmu::event::Event;
use crate::pmu::model::Pmu;
use crate::sys::clock;
use crate::sys::context::{CpuControl, InNmi};
use crate::sys::cpu_local::PerCpuBox;
use crate::sys::nmi::NmiRegistration;
use crate::sys::pmu::{check_counter, is_mediated, Reservation};
use crate::table::lane::Lane;
use crate::table::recorder::Recorder;

/// How long a stop waits for the NMI of an overflow. AMD processors can deliver it late.
const STOP_GRACE_MILLIS: u32 = 100;

/// The machine-wide part: the handler, and the reservation that keeps perf out.
pub(super) struct Direct {
    // The handler goes first, so that it is gone before another run can get the counters.
    _handler: NmiRegistration,
    _reservation: Reservation,
}

impl Direct {
    pub(super) fn new(pmu: &Pmu, events: &Events, stacks: bool) -> Outcome<Self> {
        if pmu.counters > 0 && !events.iter().all(|one| one.event.exists_on(pmu)) {
            return Err(failure!(
                Missing,
                "this CPU's counters cannot count cycles; choose another event"
            ));
        }
        check_machine(pmu)?;
        let reservation = Reservation::new(pmu).ok_or(Refusal::Held)?;
        Ok(Self {
            _handler: direct_cpu::register(events, stacks)?,
            _reservation: reservation,
        })
    }

    /// Finds out whether a run could start now, as far as this CPU shows. It reserves nothing,
    /// since that would fail a perf that starts just then.
    pub(super) fn check(pmu: &Pmu) -> Outcome {
        check_machine(pmu)?;
        Ok(check_counter(&Event::kernel_cycles(pmu))?)
    }
}

fn check_machine(pmu: &Pmu) -> Outcome {
    if pmu.counters == 0 {
        Err(failure!(Missing, "this machine has no PMU that kprof can program; in a VM, have the host pass one through"))
    } else if is_mediated() {
        Err(failure!(Held, "KVM's mediated PMU takes the counters and tells only perf; load KVM without enable_mediated_pmu"))
    } else {
        Ok(())
    }
}

impl Engine for Direct {
    type Context = InNmi;
    const MAX_RATE_HZ: Option<u64> = None;
    const TRIES_ARMED: bool = true;
    /// One interrupt proves little: an LVTPC that stays masked lets exactly one through.
    const LEAST_ARRIVALS: u32 = 5;

    fn arm(
        &self,
        cpu: &CpuControl,
        lane: Lane<Recorder, InNmi>,
        events: &Events,
        pacer: &dyn Fn(&Sampled) -> Pacer,
    ) -> Outcome {
        ThisCpu::replace(cpu, Some(DirectCpu::new(cpu, &lane, events, pacer)?));
        // SAFETY: It only uses registers and atomics.
        let started = unsafe { ThisCpu::call(cpu, DirectCpu::start) }.unwrap_or(Ok(()));
        Ok(started.inspect_err(|_| self.disarm(cpu))?)
    }

    fn disarm(&self, cpu: &CpuControl) {
        for millis_left in (0..=STOP_GRACE_MILLIS).rev() {
            // SAFETY: It only uses registers and atomics.
            let stopped = unsafe {
                ThisCpu::call(cpu, |this, irqs_off| this.stop(irqs_off, millis_left > 0))
            };
            if stopped != Some(false) {
                break;
            }
            clock::sleep_micros(1000);
        }
        ThisCpu::replace(cpu, None);
    }

    fn try_out(&self, cpu: &CpuControl, event: &Event, trial: &mut Trial<'_>) -> Outcome {
        trial.run(|patience| {
            // SAFETY: It only uses registers and atomics.
            unsafe {
                ThisCpu::call(cpu, |this, irqs_off| {
                    this.try_out(irqs_off, event, patience)
                })
            }?
        });
        Ok(())
    }
}
