// SPDX-License-Identifier: GPL-2.0

//! The counters' registers, and the kernel's record of who is using them.

use core::arch::asm;

use super::bindings;
use super::cpu::Local;
use crate::pmu::counter::Registers;
use crate::pmu::model::{Identity, Pmu};

impl Identity for Local {
    fn cpuid(&self, leaf: u32) -> [u32; 4] {
        // Newer compilers call this intrinsic safe.
        #[allow(unused_unsafe)]
        // SAFETY: Every x86-64 processor has the instruction, and it changes nothing.
        let result = unsafe { core::arch::x86_64::__cpuid_count(leaf, 0) };
        [result.eax, result.ebx, result.ecx, result.edx]
    }

    fn read(&self, msr: u32) -> Option<u64> {
        let mut value = 0;
        // SAFETY: A fault is caught, and `value` is writable.
        (unsafe { bindings::kprof_c_rdmsr_safe(msr, &mut value) } == 0).then_some(value)
    }
}

/// The PMU of the CPU that this runs on.
///
/// # Invariants
///
/// Only a `Counter` writes through it, and only to the registers of `Pmu::layout`, none of which
/// bears on memory. It uses `rdpmc` only where `can_rdpmc` has said that it may.
pub(crate) struct Hardware<'a>(&'a Local);

impl<'a> Hardware<'a> {
    /// # Safety
    ///
    /// The value is given to nothing but the methods of a `Counter`.
    #[inline(always)]
    pub(crate) unsafe fn new(local: &'a Local) -> Self {
        Self(local)
    }
}

impl Identity for Hardware<'_> {
    fn cpuid(&self, leaf: u32) -> [u32; 4] {
        self.0.cpuid(leaf)
    }

    fn read(&self, msr: u32) -> Option<u64> {
        self.0.read(msr)
    }
}

impl Registers for Hardware<'_> {
    fn write(&self, msr: u32, value: u64) -> Option<()> {
        // SAFETY: A fault is caught, and the register is the PMU's.
        (unsafe { bindings::kprof_c_wrmsr_safe(msr, value) } == 0).then_some(())
    }

    #[inline(always)]
    fn write_proven(&self, msr: u32, value: u64) {
        // SAFETY: The register is the PMU's. This is the kernel's `__wrmsrq`, whose entry in the
        // exception table has a fault logged and skipped; a call of it would cost as much again.
        unsafe {
            asm!(
                "2: wrmsr",
                "3: .pushsection __ex_table, \"aM\", @progbits, 12",
                ".balign 4",
                ".long 2b - ., 3b - ., {}",
                ".popsection",
                const bindings::EX_TYPE_WRMSR,
                in("ecx") msr,
                in("eax") value as u32,
                in("edx") (value >> 32) as u32,
                options(nostack, preserves_flags),
            );
        }
    }

    fn can_rdpmc(&self, index: u32) -> bool {
        // SAFETY: A fault is caught.
        unsafe { bindings::kprof_c_can_rdpmc(index) }
    }

    #[inline(always)]
    fn rdpmc(&self, index: u32) -> u64 {
        let (low, high): (u64, u64);
        // SAFETY: The counter exists, and reading it changes nothing.
        unsafe {
            asm!("rdpmc", in("ecx") index, out("rax") low, out("rdx") high, options(nomem, nostack, preserves_flags))
        };
        (high << 32) | low
    }

    fn lvtpc(&self) -> u32 {
        // SAFETY: Every local APIC has the register.
        unsafe { bindings::kprof_c_lvtpc() }
    }

    #[inline(always)]
    fn set_lvtpc(&self, value: u32) {
        // SAFETY: The entry routes only the counters' interrupt.
        unsafe { bindings::kprof_c_set_lvtpc(value) }
    }
}

/// All general-purpose counters of all CPUs. While it lives, perf can make no hardware event.
///
/// # Invariants
///
/// The selects and values of counters `0..held` are reserved.
pub(crate) struct Reservation {
    pmu: Pmu,
    held: u32,
}

impl Reservation {
    /// Gives `None` if anyone holds a counter, or there is none.
    pub(crate) fn new(pmu: &Pmu) -> Option<Self> {
        let mut reservation = Self { pmu: *pmu, held: 0 };
        while reservation.held < pmu.counters {
            let (select, value) = pmu.classic(reservation.held);
            // SAFETY: These only set and clear bits in a map. They return 1 on success.
            unsafe {
                if bindings::reserve_perfctr_nmi(value) == 0 {
                    return None;
                }
                if bindings::reserve_evntsel_nmi(select) == 0 {
                    bindings::release_perfctr_nmi(value);
                    return None;
                }
            }
            reservation.held += 1;
        }
        (reservation.held > 0).then_some(reservation)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        for (select, value) in (0..self.held).rev().map(|n| self.pmu.classic(n)) {
            // SAFETY: By the invariant, these are ours.
            unsafe {
                bindings::release_evntsel_nmi(select);
                bindings::release_perfctr_nmi(value);
            }
        }
    }
}
