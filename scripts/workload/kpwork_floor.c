// SPDX-License-Identifier: GPL-2.0
/*
 * The least that any sampler can cost: an NMI handler that re-arms its counter and records
 * nothing. For the benchmark, on Intel perfmon v2 or later, with the counters free.
 */
#include <linux/module.h>
#include <linux/nmi.h>
#include <asm/apic.h>
#include <asm/cpuid/api.h>
#include <asm/msr.h>
#include <asm/nmi.h>
#include <asm/perf_event.h>

static unsigned int period = 50021;
module_param(period, uint, 0444);

static void rearm(void)
{
	wrmsrq(MSR_ARCH_PERFMON_PERFCTR0, -period);
	wrmsrq(MSR_CORE_PERF_GLOBAL_OVF_CTRL, 1);
	apic->write(APIC_LVTPC, APIC_DM_NMI);
}

static int floor_nmi(unsigned int type, struct pt_regs *regs)
{
	rearm();
	return NMI_HANDLED;
}

static void start_cpu(void *unused)
{
	rearm();
	wrmsrq(MSR_CORE_PERF_GLOBAL_CTRL, native_rdmsrq(MSR_CORE_PERF_GLOBAL_CTRL) | 1);
	wrmsrq(MSR_ARCH_PERFMON_EVENTSEL0, ARCH_PERFMON_UNHALTED_CORE_CYCLES_SEL |
	       ARCH_PERFMON_EVENTSEL_OS | ARCH_PERFMON_EVENTSEL_INT | ARCH_PERFMON_EVENTSEL_ENABLE);
}

static void stop_cpu(void *unused)
{
	wrmsrq(MSR_ARCH_PERFMON_EVENTSEL0, 0);
}

static int __init floor_init(void)
{
	int err;

	if (!boot_cpu_has(X86_FEATURE_ARCH_PERFMON) || (cpuid_eax(0xa) & 0xff) < 2)
		return -ENODEV;
	if (period < 10000 || period > INT_MAX)
		return -EINVAL;
	if (!reserve_perfctr_nmi(MSR_ARCH_PERFMON_PERFCTR0))
		return -EBUSY;
	err = register_nmi_handler(NMI_LOCAL, floor_nmi, NMI_FLAG_FIRST, KBUILD_MODNAME);
	if (err)
		release_perfctr_nmi(MSR_ARCH_PERFMON_PERFCTR0);
	else
		on_each_cpu(start_cpu, NULL, 1);
	return err;
}

static void __exit floor_exit(void)
{
	on_each_cpu(stop_cpu, NULL, 1);
	unregister_nmi_handler(NMI_LOCAL, KBUILD_MODNAME);
	release_perfctr_nmi(MSR_ARCH_PERFMON_PERFCTR0);
}

module_init(floor_init);
module_exit(floor_exit);
MODULE_DESCRIPTION("An NMI handler that only re-arms its counter");
MODULE_LICENSE("GPL");
