/* SPDX-License-Identifier: GPL-2.0 */
/* What kprof needs of the kernel beyond the `kernel` crate's bindings. Kbuild runs bindgen on it. */

#include <linux/cgroup.h>
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/delay.h>
#include <linux/fs.h>
#include <linux/ftrace.h>
#include <linux/irq_work.h>
#include <linux/magic.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/proc_fs.h>
#include <linux/profile.h>
#include <linux/reboot.h>
#include <linux/sched/clock.h>
#include <linux/sched/isolation.h>
#include <linux/suspend.h>
#include <linux/tracepoint.h>
#include <linux/vmalloc.h>
#include <asm/apic.h>
#include <asm/nmi.h>
#include <asm/orc_lookup.h>
#include <asm/tsc.h>
#include <asm/unwind.h>

#include "series.h"

/* Macros that bindgen cannot evaluate. */
enum kprof_c_constant {
	KPROF_C_THREAD_SIZE = THREAD_SIZE,
	KPROF_C_SYMBOL_LEN = KSYM_SYMBOL_LEN,
	KPROF_C_NMI_MASK = NMI_MASK,
	KPROF_C_HARDIRQ_MASK = HARDIRQ_MASK,
	KPROF_C_HARDIRQ_OFFSET = HARDIRQ_OFFSET,
	KPROF_C_SOFTIRQ_OFFSET = SOFTIRQ_OFFSET,
	KPROF_C_PF_VCPU = PF_VCPU,
	KPROF_C_TASK_REGS = THREAD_SIZE - TOP_OF_KERNEL_STACK_PADDING - sizeof(struct pt_regs),
	KPROF_C_ORC_BLOCK = LOOKUP_BLOCK_SIZE,
	KPROF_C_REGS_CS = offsetof(struct pt_regs, cs),
	KPROF_C_STACK_END_MAGIC = STACK_END_MAGIC,
	KPROF_C_SWITCH_BP = offsetof(struct inactive_task_frame, bp),
	KPROF_C_SWITCH_IP = offsetof(struct inactive_task_frame, ret_addr),
	KPROF_C_SWITCH_SIZE = sizeof(struct inactive_task_frame),
#ifdef CONFIG_CGROUPS
	KPROF_C_CSS_SET_DFL_CGRP = offsetof(struct css_set, dfl_cgrp),
	KPROF_C_CGROUP_KN = offsetof(struct cgroup, kn),
	KPROF_C_KERNFS_NODE_ID = offsetof(struct kernfs_node, id),
#endif
};

/*
 * Disarming a kprobe takes memory, as does removing an fprobe on some kernels since 6.14. Without it
 * the hook stays in place, and must not be freed. Unregistering a kprobe does not report this, so
 * each is disabled first.
 */
#define until_memory_suffices(removal) do {	\
	while ((removal) == -ENOMEM)		\
		msleep(10);			\
} while (0)

#if defined(CONFIG_FPROBE) && defined(KPROF_HAS_fprobe_callbacks)
#define KPROF_USES_FPROBE
#endif

/* How many functions can have return hooks. A kretprobe takes milliseconds to set. */
enum kprof_c_limit {
#ifdef KPROF_USES_FPROBE
	KPROF_C_MAX_RETURNS = 4096,
#elif defined(CONFIG_KRETPROBES) && defined(CONFIG_DYNAMIC_FTRACE)
	KPROF_C_MAX_RETURNS = 256,
#else
	KPROF_C_MAX_RETURNS = 0,
#endif
};

enum kprof_c_address {
	KPROF_C_KERNEL_START = __START_KERNEL_map,
	KPROF_C_MODULES_START = MODULES_VADDR,
	KPROF_C_MODULES_END = MODULES_END,
};

struct kprof_c_number {
	u64 value;
	bool given;
};

struct kprof_c_parameters {
	char *source, *slice, *last;
	struct kprof_c_number event, period;
};

struct kprof_c_frame {
	u64 ip, sp, bp;
};

/* What a hooked call carries from its entry to its return. */
struct kprof_c_call {
	struct kprof_c_frame entry;
	u64 note[2];
};

struct kprof_c_callee {
	/* 0 asks for `leave`. */
	int (*enter)(const void *target, struct kprof_c_call *call, u64 argument);
	void (*leave)(const void *target, struct kprof_c_call *call);
	const void *target;
};

enum kprof_c_step { KPROF_C_QUEUE, KPROF_C_BEGIN, KPROF_C_END };
enum kprof_c_group { KPROF_C_LOCKS, KPROF_C_WORK, KPROF_C_WAKERS };

/* What any of events.c's tracepoints says. */
struct kprof_c_event {
	u32 step, kind;
	u64 object, function;
	/* 1 more than the delay, if the tracepoint knows it. */
	u64 late_ns;
	u64 peer[2];
	struct kprof_c_frame frame;
};

struct kprof_c_listener {
	void (*hear)(const void *target, const struct kprof_c_event *event);
	const void *target;
	/* The kernel's softirq_vec, or null. */
	const u64 *softirqs;
};

struct kprof_c_probe {
	const char *name;
	void *function;
};

/* Whether on_NAME has exactly the types of the tracepoint NAME, as kCFI requires. */
#define KPROF_FITS(name) __same_type(check_trace_callback_type_##name, void (typeof(&on_##name)))

enum kprof_c_context {
	KPROF_C_IN_SOFTIRQ = 0x100,
	KPROF_C_IRQS_ON = 0x200,
	KPROF_C_IN_HARDIRQ = 0x0fff0000,
};

enum kprof_c_place { KPROF_C_AT_CALL, KPROF_C_AT_INSTRUCTION, KPROF_C_IN_USER_MODE };

/* What any of hits.c's probes says. */
struct kprof_c_hit {
	struct kprof_c_frame frame;
	u32 context, place;
};

struct kprof_c_hits;
struct kprof_c_returns;
struct kprof_c_work;
struct kprof_c_hrtimer;
struct kprof_c_ticker;

typedef u64 (*kprof_c_expiry_fn)(struct pt_regs *regs, u64 due_ns);
typedef void (*kprof_c_hit_fn)(const struct kprof_c_hit *hit);
typedef int (*kprof_c_hotplug_fn)(unsigned int cpu, struct hlist_node *node);
typedef long (*kprof_c_ioctl_fn)(struct file *file, unsigned int command, unsigned long argument);

const struct kprof_c_parameters *kprof_c_given_parameters(void);
void kprof_c_hooked(void);

unsigned int kprof_c_cpu_ids(void);
bool kprof_c_cpu_online(unsigned int cpu);
bool kprof_c_cpu_isolated(unsigned int cpu);
unsigned int kprof_c_this_cpu(void);
unsigned int kprof_c_get_cpu(void);
void kprof_c_put_cpu(void);
void kprof_c_cond_resched(void);
void kprof_c_cpus_read_lock(void);
void kprof_c_cpus_read_unlock(void);
unsigned int kprof_c_preempt_count(void);
unsigned long kprof_c_irq_save(void);
void kprof_c_irq_restore(unsigned long flags);
int kprof_c_hotplug_setup(const char *name, kprof_c_hotplug_fn online, kprof_c_hotplug_fn offline);
void kprof_c_hotplug_remove(int state);
int kprof_c_hotplug_add(int state, struct hlist_node *node);
void kprof_c_hotplug_delete(int state, struct hlist_node *node);

int kprof_c_rdmsr_safe(u32 msr, u64 *value);
int kprof_c_wrmsr_safe(u32 msr, u64 value);
bool kprof_c_can_rdpmc(u32 counter);
u32 kprof_c_lvtpc(void);
void kprof_c_set_lvtpc(u32 value);

struct task_struct *kprof_c_current(void);
struct pid *kprof_c_task_tgid(struct task_struct *task);
struct task_struct *kprof_c_task_leader(struct task_struct *task);
struct pid_namespace *kprof_c_ns_of_pid(struct pid *pid);
bool kprof_c_has_return_hooks(struct task_struct *task);
void kprof_c_unwind_start(struct unwind_state *state, struct task_struct *task,
			  struct pt_regs *regs);
void kprof_c_unwind_unhook(struct unwind_state *state);
u64 kprof_c_saved_sp(struct task_struct *task);
bool kprof_c_read_nofault(void *to, u64 from, size_t len);
u64 kprof_c_before_its_thunks(void);
unsigned int kprof_c_user_frame(struct task_struct *task, struct kprof_c_frame *frame);
bool kprof_c_read_user(void *to, u64 from, size_t len);

#ifdef CONFIG_CGROUPS
struct cgroup *kprof_c_cgroup_ancestor(struct cgroup *cgroup, int level);
const char *kprof_c_cgroup_name(struct cgroup *cgroup, size_t *len);
int kprof_c_cgroup_level(u64 id);
#endif

struct kprof_c_regions kprof_c_module_regions(const struct module *mod);

bool kprof_c_has_proc_profile(void);
kprof_c_ioctl_fn kprof_c_compat_ioctl(void);

int kprof_c_allow_profiling(void);
u64 kprof_c_perf_period(struct perf_event *event);
void kprof_c_perf_set_period(struct perf_event *event, u64 period);
int kprof_c_perf_pmu_type(unsigned int cpu);
bool kprof_c_perf_active(struct perf_event *event);
u64 kprof_c_perf_note_pause(struct perf_event *event, struct pt_regs *regs);
u64 kprof_c_perf_take_paused_ip(void);
bool kprof_c_perf_overdue(struct perf_event *event);
void kprof_c_perf_reload(struct perf_event *event, u64 period);
void kprof_c_tracepoints_synchronize(void);

const struct kprof_c_probe *kprof_c_probe_at(enum kprof_c_group group, unsigned int index);

struct kprof_c_hits *kprof_c_hits_new(u32 kind, const char *name, size_t len, kprof_c_hit_fn hit);
int kprof_c_hits_revive(struct kprof_c_hits *hits);
u64 kprof_c_hits_missed(const struct kprof_c_hits *hits);
void kprof_c_hits_free(struct kprof_c_hits *hits);
void kprof_c_free_nothing(void);

size_t kprof_c_filtered(struct ftrace_ops *ops, unsigned long *addresses, size_t room);
struct kprof_c_returns *kprof_c_returns_new(const struct kprof_c_callee *callee,
					    unsigned long *addresses, unsigned int count);
u64 kprof_c_returns_dropped(const struct kprof_c_returns *returns);
void kprof_c_returns_free(struct kprof_c_returns *returns);

bool kprof_c_tsc_is_stable(void);
u64 kprof_c_jiffies_address(void);
struct task_struct *kprof_c_find_task(u32 tid, u64 address);
unsigned int kprof_c_task_stack(u32 tid, u64 address, unsigned long *frames, unsigned int room);

void kprof_c_init_irq_work(struct irq_work *work, void (*func)(struct irq_work *));
struct kprof_c_work *kprof_c_work_new(void (*run)(void));
void kprof_c_work_schedule(struct kprof_c_work *work, unsigned int cpu, unsigned int millis);
void kprof_c_work_hasten(struct kprof_c_work *work, bool here);
void kprof_c_work_free(struct kprof_c_work *work);
struct kprof_c_hrtimer *kprof_c_hrtimer_new(kprof_c_expiry_fn expire);
void kprof_c_hrtimer_start(struct kprof_c_hrtimer *timer, u64 delay_ns);
void kprof_c_hrtimer_free(struct kprof_c_hrtimer *timer);
struct kprof_c_ticker *kprof_c_ticker_new(unsigned int cpu, void (*tick)(void));
void kprof_c_ticker_free(struct kprof_c_ticker *ticker);

u64 kprof_c_running_ns(void);
u64 kprof_c_log_ns(void);
void kprof_c_sleep(unsigned int micros);
int kprof_c_cpu_node(unsigned int cpu);
unsigned long kprof_c_available_bytes(void);
void *kprof_c_alloc_aligned(size_t size, int node);
void *kprof_c_vmalloc_user(unsigned long size);
bool kprof_c_vma_writable(struct vm_area_struct *vma);
void kprof_c_vma_forbid_writes(struct vm_area_struct *vma);
