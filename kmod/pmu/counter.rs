// SPDX-License-Identifier: GPL-2.0

//! One hardware counter on one CPU: taking it, running it, and leaving it as it was found.

use core::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use super::event::{Event, EN, INT};
use super::model::{Identity, Layout, Pmu, Vendor, IA32_FIXED_CTR_CTRL};
use crate::util::abi::KPROF_EVENT_RAW;

/// The registers of the CPU that this runs on.
pub(crate) trait Registers: Identity {
    /// Writes a model-specific register, or gives `None` if that faults.
    fn write(&self, msr: u32, value: u64) -> Option<()>;
    /// Writes one that has taken such a value before.
    fn write_proven(&self, msr: u32, value: u64);
    /// Whether [`Self::rdpmc`] works. A hypervisor may offer the registers and not the instruction.
    fn can_rdpmc(&self, index: u32) -> bool;
    /// Reads a counter that has been proven to exist.
    fn rdpmc(&self, index: u32) -> u64;
    /// The local APIC's entry for counter interrupts.
    fn lvtpc(&self) -> u32;
    fn set_lvtpc(&self, value: u32);
}

/// Deliver as an NMI, not masked.
const LVTPC_NMI: u32 = 0x400;
const LVTPC_MASKED: u32 = 0x1_0000;
const LVTPC_MODE_AND_MASK: u32 = 0x700 | LVTPC_MASKED;
/// How many NMIs must leave the LVTPC unmasked to prove that delivery never masks it.
const UNMASKED_PROOF: u8 = 3;
/// The interrupt-enable bits of IA32_FIXED_CTR_CTRL.
const FIXED_PMI: u64 = 0x8888_8888;

/// The longest interval: what a 32-bit write can load.
pub(crate) const MAX_INTERVAL: u64 = (1 << 31) - 1;

/// What has become of a counter's settings.
#[derive(Debug, PartialEq)]
pub(crate) enum Condition {
    Intact,
    /// Switched off from outside. It can be started again.
    Wiped,
    /// Programmed by someone else, whose it now is.
    Taken,
}

/// Why there is no counter. It has no text, since making one may sleep and interrupts may be off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Refusal {
    /// perf or the NMI watchdog has them.
    Held,
    OwnedByFirmware,
    NoneWorks,
    /// The CPU did not take the event-select value.
    BadSelect,
}

pub(crate) struct Counter {
    index: u32,
    /// This counter's bit in the global registers.
    bit: u64,
    layout: Layout,
    top_bit: u64,
    intel: bool,
    /// Whether delivery may mask the LVTPC. It does on Intel, and on AMD under some hypervisors.
    remasks: AtomicBool,
    /// How many more NMIs [`Self::learn_masking`] is to look at.
    doubts: AtomicU8,
    select: u64,
    found: Found,
}

struct Found {
    select: u64,
    value: u64,
    enabled_globally: bool,
    lvtpc: u32,
}

impl Counter {
    /// Tells whether [`Self::claim`] would succeed, without the reservation that it needs.
    ///
    /// All of perf's counters are set to interrupt. If none is, no handler can see the probing.
    pub(crate) fn check(cpu: &impl Registers, pmu: &Pmu, event: &Event) -> Result<(), Refusal> {
        if interrupts_in_use(cpu, pmu) {
            return Err(Refusal::Held);
        }
        Self::claim(cpu, pmu, event).map(drop)
    }

    /// Finds a free counter that really works. Every register is left as it was.
    pub(crate) fn claim(cpu: &impl Registers, pmu: &Pmu, event: &Event) -> Result<Self, Refusal> {
        if !pmu.can_exclude_perf() && interrupts_in_use(cpu, pmu) {
            return Err(Refusal::Held);
        }
        let intel = pmu.vendor == Vendor::Intel;
        // Counter 3 is unusable on some Skylakes, and many raw events count only on 0 to 3.
        let usable = |&n: &u32| !intel || n < 3 || (n > 3 && event.kind != KPROF_EVENT_RAW);
        let mut all_enabled = pmu.counters > 0;
        for index in (0..pmu.counters).filter(usable) {
            let layout = pmu.layout(index);
            let select = cpu.read(layout.select);
            if select.is_some_and(|select| select & EN != 0) {
                continue;
            }
            all_enabled = false;
            let select = select.filter(|_| cpu.can_rdpmc(index));
            let top_bit = 1 << (pmu.bits - 1);
            let bit = 1 << index;
            if let Some(found) = select.and_then(|select| probe(cpu, &layout, select, bit, top_bit))
            {
                let select = event.select | INT | EN;
                return Ok(Self {
                    index,
                    bit,
                    layout,
                    top_bit,
                    intel,
                    remasks: AtomicBool::new(true),
                    doubts: AtomicU8::new(0),
                    select,
                    found,
                });
            }
        }
        Err(if all_enabled {
            Refusal::OwnedByFirmware
        } else {
            Refusal::NoneWorks
        })
    }

    /// Starts counting, with the first overflow after `interval` events.
    pub(crate) fn start(&self, cpu: &impl Registers, interval: u64) -> Result<(), Refusal> {
        // An overflow during the check would mask the LVTPC, and look like a refusal.
        self.remasks.store(true, Relaxed);
        self.doubts
            .store(if self.intel { 0 } else { UNMASKED_PROOF }, Relaxed);
        self.rearm(cpu, MAX_INTERVAL);
        let started = self
            .enable_globally(cpu, true)
            .and_then(|()| cpu.write(self.layout.select, self.select));
        if started.is_some() && self.condition(cpu) == Condition::Intact {
            self.load(cpu, interval);
            return Ok(());
        }
        Err(Refusal::BadSelect)
    }

    /// How many events ago the counter overflowed, if it has.
    ///
    /// This goes by the counter's top bit, since perf's handler may acknowledge any status bit.
    #[inline(always)]
    pub(crate) fn overflowed(&self, cpu: &impl Registers) -> Option<u64> {
        let value = cpu.rdpmc(self.index);
        (value & self.top_bit == 0).then_some(value)
    }

    /// How many events away the overflow is, unless it has come.
    pub(crate) fn events_left(&self, cpu: &impl Registers) -> Option<u64> {
        let value = cpu.rdpmc(self.index);
        let left = value.wrapping_neg() & self.top_bit.wrapping_sub(1);
        (value & self.top_bit != 0).then_some(left.clamp(1, MAX_INTERVAL))
    }

    /// Sets the next overflow `interval` events away.
    #[inline(always)]
    pub(crate) fn load(&self, cpu: &impl Registers, interval: u64) {
        cpu.write_proven(
            self.layout.value,
            interval.wrapping_neg() & self.layout.writable,
        );
    }

    /// Ends the handling of an overflow, and sets the next one `interval` events away.
    ///
    /// The counter is loaded last. Until then it cannot overflow, so no overflow can be lost behind
    /// a masked LVTPC, however short the interval is and however long an access takes.
    #[inline(always)]
    pub(crate) fn rearm(&self, cpu: &impl Registers, interval: u64) {
        self.acknowledge(cpu);
        self.unmask(cpu);
        self.load(cpu, interval);
    }

    #[inline(always)]
    fn acknowledge(&self, cpu: &impl Registers) {
        if let Some((_, acknowledge)) = self.layout.global {
            cpu.write_proven(acknowledge, self.bit);
        }
    }

    /// Lets the next interrupt through.
    #[inline(always)]
    pub(crate) fn unmask(&self, cpu: &impl Registers) {
        if self.remasks.load(Relaxed) {
            cpu.set_lvtpc(LVTPC_NMI);
        }
    }

    /// Looks, in an overflow's NMI and before [`Self::rearm`], whether unmasking can be spared.
    pub(crate) fn learn_masking(&self, cpu: &impl Registers) {
        if let Some(doubts) = self.doubts.load(Relaxed).checked_sub(1) {
            let masked = cpu.lvtpc() & LVTPC_MASKED != 0;
            self.remasks.store(masked || doubts != 0, Relaxed);
            self.doubts.store(if masked { 0 } else { doubts }, Relaxed);
        }
    }

    pub(crate) fn condition(&self, cpu: &impl Registers) -> Condition {
        let gated = |(control, _)| cpu.read(control).unwrap_or(0) & self.bit == 0;
        match cpu.read(self.layout.select).unwrap_or(0) {
            select if select & EN == 0 => Condition::Wiped,
            select if select != self.select => Condition::Taken,
            _ if self.layout.global.is_some_and(gated) => Condition::Wiped,
            _ if cpu.lvtpc() & LVTPC_MODE_AND_MASK != LVTPC_NMI => Condition::Wiped,
            _ => Condition::Intact,
        }
    }

    /// Stops counting. An interrupt may still be on its way.
    pub(crate) fn halt(&self, cpu: &impl Registers) {
        cpu.write(self.layout.select, self.found.select);
    }

    /// Goes on after [`Self::halt`].
    pub(crate) fn resume(&self, cpu: &impl Registers) {
        cpu.write(self.layout.select, self.select);
    }

    /// Counts another event until the next [`Self::halt`].
    pub(crate) fn resume_with(&self, cpu: &impl Registers, event: &Event) {
        cpu.write(self.layout.select, event.select | INT | EN);
    }

    /// Puts back what was there, once the counter is halted and no interrupt is owed.
    pub(crate) fn restore(&self, cpu: &impl Registers) {
        self.load(cpu, self.found.value.wrapping_neg());
        self.acknowledge(cpu);
        self.enable_globally(cpu, self.found.enabled_globally);
        cpu.set_lvtpc(self.found.lvtpc);
    }

    /// Changes this counter's bit, and no one else's, in the global control register.
    fn enable_globally(&self, cpu: &impl Registers, on: bool) -> Option<()> {
        let Some((control, _)) = self.layout.global else {
            return Some(());
        };
        let others = cpu.read(control)? & !self.bit;
        cpu.write(control, if on { others | self.bit } else { others })
    }
}

/// Tries each register that sampling will use, since CPUID is no proof that they work.
fn probe(
    cpu: &impl Registers,
    layout: &Layout,
    select: u64,
    bit: u64,
    top_bit: u64,
) -> Option<Found> {
    let value = cpu.read(layout.value)?;
    let pattern = 0x5a5a_u64.wrapping_neg();
    cpu.write(layout.value, pattern & layout.writable)?;
    let seen = cpu.read(layout.value);
    cpu.write(layout.value, value & layout.writable)?;
    let width = (top_bit << 1) - 1;
    if seen? & width != pattern & width {
        return None;
    }
    let mut enabled_globally = false;
    if let Some((control, acknowledge)) = layout.global {
        enabled_globally = cpu.read(control)? & bit != 0;
        cpu.write(acknowledge, bit)?;
    }
    Some(Found {
        select,
        value,
        enabled_globally,
        lvtpc: cpu.lvtpc(),
    })
}

/// Whether any counter is set to interrupt.
fn interrupts_in_use(cpu: &impl Registers, pmu: &Pmu) -> bool {
    let mut selects = (0..pmu.counters).filter_map(|n| cpu.read(pmu.layout(n).select));
    selects.any(|select| select & (EN | INT) == EN | INT)
        || pmu.vendor == Vendor::Intel
            && cpu.read(IA32_FIXED_CTR_CTRL).unwrap_or(0) & FIXED_PMI != 0
}
