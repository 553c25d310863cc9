/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the rest of QEMU tells the PMU model. Each hook runs on its CPU's own thread. */
#ifndef SOFT_PMU_H
#define SOFT_PMU_H

/* These two return false for an MSR that is not the model's, and may raise #GP. */
bool soft_pmu_rdmsr(CPUState *cs, uint32_t msr, uint64_t *value, uintptr_t retaddr);
bool soft_pmu_wrmsr(CPUState *cs, uint32_t msr, uint64_t value, uintptr_t retaddr);
uint64_t soft_pmu_rdpmc(CPUState *cs, uint32_t index, uintptr_t retaddr);
void soft_pmu_cpuid(CPUState *cs, uint32_t leaf, uint32_t *eax, uint32_t *ebx,
                    uint32_t *ecx, uint32_t *edx);
void soft_pmu_ring_changed(CPUState *cs);
void soft_pmu_set_halted(CPUState *cs, bool halted);
/* Called before each read or write of the LVTPC. */
void soft_pmu_lvtpc_access(CPUState *cs);

/* In the APIC: signal the LVTPC's interrupt. */
void apic_deliver_pmi(DeviceState *apic);

#endif
