// SPDX-License-Identifier: GPL-2.0

//! Event-select values: which ones are valid, and what the named events are on each vendor.

use super::model::{Pmu, Vendor};
use crate::base::abi::*;
use crate::base::failure::{failure, Outcome};

// The fields of IA32_PERFEVTSELx, which AMD's PERF_CTL shares.
const EVENT: u64 = 0xff;
const UMASK: u64 = 0xff << 8;
const USR: u64 = 1 << 16;
const OS: u64 = 1 << 17;
const EDGE: u64 = 1 << 18;
pub(crate) const INT: u64 = 1 << 20;
pub(crate) const EN: u64 = 1 << 22;
const INV: u64 = 1 << 23;
const CMASK: u64 = 0xff << 24;
const AMD_EVENT_HIGH: u64 = 0xf << 32;

/// CPU_CLK_UNHALTED on the P6, and so in kernprof's examples. No 64-bit processor has it.
pub(crate) const P6_CYCLES: u64 = 0x79;

const AMD_ZEN: u32 = 0x17;

const NAMES: [&str; 7] = [
    "cycles",
    "instructions",
    "ref-cycles",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
];

/// The named events' codes, by `enum kprof_event_kind`. Zero where there is none.
fn codes(pmu: &Pmu) -> [u64; 7] {
    match pmu.vendor {
        Vendor::Amd if pmu.family >= AMD_ZEN => [0x76, 0xc0, 0, 0xff60, 0x0964, 0xc2, 0xc3],
        Vendor::Amd => [0x76, 0xc0, 0, 0x077d, 0x077e, 0xc2, 0xc3],
        _ => [0x3c, 0xc0, 0x013c, 0x4f2e, 0x412e, 0xc4, 0xc5],
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Event {
    /// An `enum kprof_event_kind`.
    pub(crate) kind: u32,
    /// With its ring bits, and without the enable and interrupt bits.
    pub(crate) select: u64,
}

impl Event {
    /// Checks an event against this PMU. Cycles always pass, since a timer can stand in for them.
    pub(crate) fn new(asked: &kprof_event, user: bool, pmu: &Pmu) -> Outcome<Self> {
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
        let event = Self {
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

    pub(crate) fn kernel_cycles(pmu: &Pmu) -> Self {
        Self {
            kind: KPROF_EVENT_CYCLES,
            select: codes(pmu)[0] | OS,
        }
    }

    pub(crate) fn exists_on(&self, pmu: &Pmu) -> bool {
        match self.kind {
            KPROF_EVENT_RAW => pmu.kind != KPROF_PMU_NONE,
            kind => (pmu.events >> kind) & 1 != 0,
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        NAMES.get(self.kind as usize).unwrap_or(&"a raw event")
    }

    /// The select value without its ring bits.
    pub(crate) fn code(&self) -> u64 {
        code_of(self.select)
    }

    pub(crate) fn is_cycles(&self) -> bool {
        self.kind == KPROF_EVENT_CYCLES
    }

    pub(crate) fn counts_user(&self) -> bool {
        self.select & USR != 0
    }

    pub(crate) fn counts_kernel(&self) -> bool {
        self.select & OS != 0
    }
}

/// The part of a select value that says what to count.
pub(crate) fn code_of(select: u64) -> u64 {
    select & !(USR | OS | INT | EN)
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
