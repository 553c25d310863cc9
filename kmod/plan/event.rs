// SPDX-License-Identifier: GPL-2.0

//! Checks the event that a run is asked to count, and its period.

use crate::failure::{failure, Outcome};
use crate::pmu::event::{
    code_of, codes, Event, AMD_EVENT_HIGH, AMD_ZEN, CMASK, EDGE, EVENT, INV, OS, P6_CYCLES, UMASK,
    USR,
};
use crate::pmu::model::{Pmu, Vendor};
use crate::util::abi::{
    kprof_event, KPROF_DEFAULT_HZ, KPROF_DEFAULT_PERIOD, KPROF_EVENT_CYCLES, KPROF_EVENT_RAW,
    KPROF_MAX_PERIOD, KPROF_MIN_PERIOD, KPROF_PMU_NONE,
};

/// Checks an event against this PMU. Cycles always pass, since a timer can stand in for them.
pub(crate) fn check_event(asked: &kprof_event, user: bool, pmu: &Pmu) -> Outcome<Event> {
    let codes = codes(pmu);
    let (kind, code) = match (asked.kind, codes.get(asked.kind as usize)) {
        (KPROF_EVENT_RAW, _) => match raw(asked.select, pmu)? {
            P6_CYCLES => (KPROF_EVENT_CYCLES, codes[0]),
            code => {
                let named = (0..).zip(codes).find(|&(_, known)| known == code);
                named.unwrap_or((KPROF_EVENT_RAW, code))
            }
        },
        (kind, Some(&code)) if asked.select == 0 => (kind, code),
        _ => {
            return Err(failure!(
                Invalid,
                "an event is a known kind, or raw with a select value"
            ))
        }
    };
    let rings = match asked.select & (USR | OS) {
        0 => OS,
        rings => rings,
    };
    let event = Event {
        kind,
        select: code | rings | if user { USR } else { 0 },
    };
    if event.is_cycles() || event.exists_on(pmu) {
        Ok(event)
    } else if pmu.kind == KPROF_PMU_NONE {
        Err(failure!(Missing, "this machine has no usable PMU, and a timer stands in only for cycles; ask for cycles (event=0x79), or give the VM a PMU"))
    } else {
        Err(failure!(
            Missing,
            "this CPU lacks the event {}; `kprof events` lists those it has",
            event.name()
        ))
    }
}

fn raw(select: u64, pmu: &Pmu) -> Outcome<u64> {
    let amd = pmu.vendor == Vendor::Amd;
    let number = if amd { EVENT | AMD_EVENT_HIGH } else { EVENT };
    let code = code_of(select);
    let stray = code & !(number | UMASK | EDGE | INV | CMASK);
    if stray != 0 {
        return Err(failure!(Invalid, "event {select:#x} sets bits {stray:#x}, which are reserved or unsafe on this CPU; clear them, or use event=0x79 for cycles"));
    }
    let needs = match (amd, code & number, (code & UMASK) >> 8) {
        (_, 0, 0) => {
            return Err(failure!(
            Invalid,
            "event {select:#x} selects nothing; use event=0x79 for cycles, or see `kprof events`"
        ))
        }
        (false, 0, _) => "a fixed counter",
        (false, 0xb7 | 0xbb, 0x01 | 0x02) => "an off-core response register",
        (false, 0xcd, 0x01) => "the load-latency register",
        (false, 0xc6, 0x01) => "the front-end register",
        (true, 0x003 | 0xf_0000_00ff, _) if pmu.family >= AMD_ZEN => "a merged pair of counters",
        _ => return Ok(code),
    };
    Err(failure!(Invalid, "event {select:#x} needs {needs}, which kprof does not program; choose another, or use perf for it"))
}

pub(super) fn choose_period(asked: &kprof_event, event: &Event, tsc_khz: u32) -> Outcome<u64> {
    let (least, most) = (u64::from(KPROF_MIN_PERIOD), u64::from(KPROF_MAX_PERIOD));
    let tsc_hz = u64::from(tsc_khz) * 1000;
    let period = match (asked.period, u64::from(asked.rate_hz), event.is_cycles()) {
        (0, 0, true) => tsc_hz / u64::from(KPROF_DEFAULT_HZ),
        (0, 0, false) => KPROF_DEFAULT_PERIOD.into(),
        (period, 0, _) => period,
        (0, rate, true) if (least..=most).contains(&(tsc_hz / rate)) => tsc_hz / rate,
        (0, rate, true) => {
            let (slowest, fastest) = (tsc_hz.div_ceil(most), tsc_hz / least);
            return Err(failure!(
                Invalid,
                "a rate of {rate} Hz is out of range; use {slowest} to {fastest}"
            ));
        }
        (0, _, false) => {
            return Err(failure!(
                Invalid,
                "only cycles come at a known rate; give a period"
            ))
        }
        _ => return Err(failure!(Invalid, "give a period or a rate, not both")),
    };
    check_period(period).map(|()| period)
}

pub(crate) fn check_period(period: u64) -> Outcome {
    if (KPROF_MIN_PERIOD.into()..=KPROF_MAX_PERIOD.into()).contains(&period) {
        return Ok(());
    }
    Err(failure!(Invalid, "period {period} is out of range; use {KPROF_MIN_PERIOD} to {KPROF_MAX_PERIOD} events a sample"))
}
