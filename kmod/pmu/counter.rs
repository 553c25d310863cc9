// SPDX-License-Identifier: GPL-2.0

//! One hardware counter on one CPU: taking it, running it, and leaving it as it was found.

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
const LVTPC_MODE_AND_MASK: u32 = 0x1_0700;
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
    /// Intel masks the LVTPC whenever it delivers through it.
    remasks: bool,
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
                    remasks: intel,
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
        self.reload(cpu, MAX_INTERVAL);
        cpu.set_lvtpc(LVTPC_NMI);
        let started = self
            .enable_globally(cpu, true)
            .and_then(|()| cpu.write(self.layout.select, self.select));
        if started.is_some() && self.condition(cpu) == Condition::Intact {
            self.reload(cpu, interval);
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

    /// Sets the next overflow `interval` events away, and acknowledges the last one.
    #[inline(always)]
    pub(crate) fn reload(&self, cpu: &impl Registers, interval: u64) {
        cpu.write_proven(
            self.layout.value,
            interval.wrapping_neg() & self.layout.writable,
        );
        if let Some((_, acknowledge)) = self.layout.global {
            cpu.write_proven(acknowledge, self.bit);
        }
    }

    /// Lets the next interrupt through. This comes last, after [`Self::reload`].
    #[inline(always)]
    pub(crate) fn unmask(&self, cpu: &impl Registers) {
        if self.remasks {
            cpu.set_lvtpc(LVTPC_NMI);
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

    /// Puts back what was there, once the counter is halted and no interrupt is owed.
    pub(crate) fn restore(&self, cpu: &impl Registers) {
        self.reload(cpu, self.found.value.wrapping_neg());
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

/// Whether any counter of an Intel CPU is set to interrupt.
fn interrupts_in_use(cpu: &impl Registers, pmu: &Pmu) -> bool {
    let mut selects = (0..pmu.counters).filter_map(|n| cpu.read(pmu.layout(n).select));
    selects.any(|select| select & (EN | INT) == EN | INT)
        || cpu.read(IA32_FIXED_CTR_CTRL).unwrap_or(0) & FIXED_PMI != 0
}
