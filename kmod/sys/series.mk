# SPDX-License-Identifier: GPL-2.0
# Finds how this kernel differs from others, for series.h and series.rs. Distributions backport, so
# the headers and the exported symbols are asked, and never the version.

# kprof_exports SYMBOL
kprof_exports = $(shell grep -qw $(1) $(objtree)/Module.symvers && echo KPROF_HAS_$(1))
# kprof_declares NAME,REGEX,HEADER
kprof_declares = $(shell grep -q '$(2)' $(srctree)/$(strip $(3)) && echo KPROF_HAS_$(1))

kprof_found := \
	$(call kprof_exports,perf_allow_kernel) \
	$(call kprof_exports,perf_allow_cpu) \
	$(call kprof_exports,system_dfl_wq) \
	$(call kprof_exports,pcpu_hot) \
	$(call kprof_exports,hrtimer_setup) \
	$(call kprof_exports,timer_delete_sync) \
	$(call kprof_exports,stack_trace_save_tsk) \
	$(call kprof_declares,fprobe_callbacks,fprobe_entry_cb, include/linux/fprobe.h) \
	$(call kprof_declares,fprobe_on_graph,struct ftrace_regs, include/linux/fprobe.h) \
	$(call kprof_declares,tasklet_events,tasklet_entry, include/trace/events/irq.h) \
	$(call kprof_declares,hrtimer_now_pointer,ktime_t .now, include/trace/events/timer.h) \
	$(call kprof_declares,perf_allow_attr,perf_allow_kernel.struct, include/linux/perf_event.h) \
	$(call kprof_declares,module_layout,^struct module_layout, include/linux/module.h) \
	$(call kprof_declares,vm_flags_clear,void vm_flags_clear, include/linux/mm.h) \
	$(call kprof_declares,rdmsrq_safe,int rdmsrq_safe, arch/x86/include/asm/msr.h) \
	$(call kprof_declares,orc_signal,signal:1, arch/x86/include/asm/orc_types.h) \
	$(call kprof_declares,orc_end,end:1, arch/x86/include/asm/orc_types.h)

kprof_series_cflags := $(addprefix -D,$(kprof_found))
kprof_series_rustflags := $(addprefix --cfg=,$(kprof_found))
