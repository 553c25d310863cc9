/* SPDX-License-Identifier: GPL-2.0 */
/* The C side of series.rs. series.mk defines the KPROF_HAS_ names. */
#ifndef KPROF_SERIES_H
#define KPROF_SERIES_H

#include <linux/capability.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/workqueue.h>
#include <asm/msr.h>

/* percpu.rs loads these two without a call. */
#ifdef KPROF_HAS_pcpu_hot
enum kprof_c_percpu {
	KPROF_C_CURRENT_OFFSET = offsetof(struct pcpu_hot, current_task),
	KPROF_C_PREEMPT_OFFSET = offsetof(struct pcpu_hot, preempt_count),
};
#else
enum kprof_c_percpu { KPROF_C_CURRENT_OFFSET = 0, KPROF_C_PREEMPT_OFFSET = 0 };
static_assert(sizeof(current_task) == 8 && sizeof(__preempt_count) >= 4);
#endif

#ifndef KPROF_HAS_rdmsrq_safe
#define rdmsrq_safe rdmsrl_safe
#define wrmsrq_safe wrmsrl_safe
#endif

#ifndef KPROF_HAS_system_dfl_wq
#define system_dfl_wq system_unbound_wq
#endif

#ifndef KPROF_HAS_hrtimer_setup
#define hrtimer_setup(timer, callback, clock, mode) \
	(hrtimer_init(timer, clock, mode), (timer)->function = (callback))
#endif

#ifndef KPROF_HAS_timer_delete_sync
#define timer_delete_sync del_timer_sync
#endif

#ifndef KPROF_HAS_vm_flags_clear
#define vm_flags_clear(vma, flags) ((vma)->vm_flags &= ~(flags))
#endif

#ifdef KPROF_HAS_perf_allow_attr
#define kprof_ask_perf(allow) allow(&(struct perf_event_attr){})
#else
#define kprof_ask_perf(allow) allow()
#endif

/* Where a kernel hides perf_event_paranoid from modules, it counts as high. */
static inline int kprof_allow_kernel(void)
{
#ifdef KPROF_HAS_perf_allow_kernel
	return kprof_ask_perf(perf_allow_kernel);
#else
	return perfmon_capable() ? 0 : -EACCES;
#endif
}

static inline int kprof_allow_cpu(void)
{
#ifdef KPROF_HAS_perf_allow_cpu
	return kprof_ask_perf(perf_allow_cpu);
#else
	return perfmon_capable() ? 0 : -EACCES;
#endif
}

struct kprof_c_region {
	const void *start;
	unsigned int size;
};

struct kprof_c_regions {
	struct kprof_c_region text, init_text, rodata;
};

/* The loader clears the init parts while others may be looking. */
static inline struct kprof_c_regions kprof_module_regions(const struct module *mod)
{
#ifdef KPROF_HAS_module_layout
	const struct module_layout *core = &mod->core_layout, *init = &mod->init_layout;

	return (struct kprof_c_regions){
		.text = { core->base, core->text_size },
		.init_text = { READ_ONCE(init->base), READ_ONCE(init->text_size) },
		.rodata = { core->base + core->text_size, core->ro_size - core->text_size },
	};
#else
	const struct module_memory *mem = mod->mem, *init = &mem[MOD_INIT_TEXT];

	return (struct kprof_c_regions){
		.text = { mem[MOD_TEXT].base, mem[MOD_TEXT].size },
		.init_text = { READ_ONCE(init->base), READ_ONCE(init->size) },
		.rodata = { mem[MOD_RODATA].base, mem[MOD_RODATA].size },
	};
#endif
}

#endif
