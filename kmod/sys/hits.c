// SPDX-License-Identifier: GPL-2.0
/* Probes on any tracepoint or function, for hits.rs. Each only says where it was hit. */

#include <linux/compat.h>
#include <linux/kprobes.h>
#include <asm/text-patching.h>
#include <trace/events/sched.h>
#include <trace/events/syscalls.h>
#if __has_include(<trace/events/exceptions.h>)
#include <trace/events/exceptions.h>
#else
#include <asm/trace/exceptions.h>
#endif

#include "../../include/kprof.h"
#include "helpers.h"

/* Page faults have two tracepoints, and several modules can have one of the same name. */
#define MAX_POINTS 8

struct kprof_c_hits {
	/* Null if the event is only being checked. */
	kprof_c_hit_fn hit;
	atomic_long_t missed;
	/* The name, without a tracepoint's system. */
	char name[KPROF_TEXT_LEN];
#ifdef CONFIG_TRACEPOINTS
	const char *wanted[2];
	void *probe;
	long syscall;
	/* Once `modules` is registered, only it changes these, under the kernel's lock for it. */
	struct tracepoint *points[MAX_POINTS];
	int error;
	struct notifier_block modules;
#endif
#ifdef CONFIG_KPROBES
	/* It is registered if it has a handler. */
	struct kprobe kprobe;
#endif
};

enum level { IDLE, IN_HIT, IN_NMI_HIT };

static DEFINE_PER_CPU(enum level, level);

/* `trap` is the part of the preempt count that the probe itself has added. */
static __always_inline u32 context(unsigned long flags, unsigned int trap)
{
	return ((preempt_count() - trap) & HARDIRQ_MASK ? KPROF_C_IN_HARDIRQ : 0) |
	       (in_serving_softirq() ? KPROF_C_IN_SOFTIRQ : 0) |
	       (flags & X86_EFLAGS_IF ? KPROF_C_IRQS_ON : 0);
}

/*
 * A probe can be preempted or be in an NMI. The unchecked form of turning interrupts off is used,
 * since the other has tracepoints.
 */
static __always_inline void tell(struct kprof_c_hits *hits, const struct kprof_c_hit *hit)
{
	unsigned long flags = arch_local_irq_save();
	enum level outer = raw_cpu_read(level), own = in_nmi() ? IN_NMI_HIT : IN_HIT;

	/* A hit inside another is the doing of kprof's handler, and no event, unless an NMI made it. */
	if (likely(outer == IDLE)) {
		raw_cpu_write(level, own);
		hits->hit(hit);
		raw_cpu_write(level, IDLE);
	} else if (own > outer) {
		atomic_long_inc(&hits->missed);
	}
	arch_local_irq_restore(flags);
}

#ifdef CONFIG_TRACEPOINTS

/* This is inlined into a probe, and tells of the call of that probe. */
static __always_inline void tell_of_caller(struct kprof_c_hits *hits)
{
	const struct stack_frame *own = __builtin_frame_address(0);

	tell(hits, &(struct kprof_c_hit){
		.frame = { _RET_IP_ - 1, (u64)(own + 1), (u64)own->next_frame },
		.context = context(arch_local_save_flags(), 0),
		.place = KPROF_C_AT_CALL,
	});
}

/* The calling convention lets this ignore whatever other arguments a tracepoint has. */
static void on_any(void *hits)
{
	tell_of_caller(hits);
}

static void on_sched_switch(void *hits, bool preempted, struct task_struct *previous,
			    struct task_struct *next, unsigned int state)
{
	tell_of_caller(hits);
}

static void on_sys_enter(void *data, struct pt_regs *regs, long number)
{
	struct kprof_c_hits *hits = data;

	if (hits->syscall < 0 || (number == hits->syscall && !in_compat_syscall()))
		tell_of_caller(hits);
}

static void on_sys_exit(void *data, struct pt_regs *regs, long result)
{
	struct kprof_c_hits *hits = data;

	if (hits->syscall < 0 ||
	    (syscall_get_nr(current, regs) == hits->syscall && !in_compat_syscall()))
		tell_of_caller(hits);
}

static void on_page_fault_user(void *hits, unsigned long address, struct pt_regs *regs,
			       unsigned long code)
{
	tell(hits, &(struct kprof_c_hit){
		.frame = { regs->ip, regs->sp, regs->bp },
		.context = context(regs->flags, 0),
		.place = user_mode(regs) ? KPROF_C_IN_USER_MODE : KPROF_C_AT_INSTRUCTION,
	});
}

#define on_page_fault_kernel on_page_fault_user

static_assert(KPROF_FITS(page_fault_user) && KPROF_FITS(page_fault_kernel));
static_assert(KPROF_FITS(sched_switch) && KPROF_FITS(sys_enter) && KPROF_FITS(sys_exit));

/* The events of the system `syscalls` are no tracepoints, but one call's part of two that are. */
static long find_syscall(const char *name)
{
#define __SYSCALL(number, function) [number] = #function,
#define __SYSCALL_NORETURN __SYSCALL
	static const char *const functions[] = {
#include <asm/syscalls_64.h>
	};
	long number;

	for (number = 0; number < ARRAY_SIZE(functions); number++)
		if (functions[number] && !strcmp(functions[number] + strlen("sys_"), name))
			return number;
	return -ENOENT;
}

/* Decides which tracepoints the event stands for, and which probe they get. */
static int choose_probe(struct kprof_c_hits *hits, u32 kind, bool is_syscall)
{
	const char *name = kind == KPROF_EVENT_CONTEXT_SWITCHES ? "sched_switch" : hits->name;
	size_t prefix;

	hits->syscall = -1;
	if (kind == KPROF_EVENT_PAGE_FAULTS) {
		hits->wanted[0] = "page_fault_user";
		hits->wanted[1] = "page_fault_kernel";
		hits->probe = on_page_fault_user;
		return 0;
	}
	if (is_syscall) {
		prefix = str_has_prefix(name, "sys_enter_") ?: str_has_prefix(name, "sys_exit_");
		hits->syscall = find_syscall(name + prefix);
		if (!prefix || hits->syscall < 0)
			return -ENOENT;
		hits->name[prefix - 1] = '\0';
	}
	hits->wanted[0] = name;
	if (!strcmp(name, "sched_switch"))
		hits->probe = on_sched_switch;
	else if (!strcmp(name, "sys_enter"))
		hits->probe = on_sys_enter;
	else if (!strcmp(name, "sys_exit"))
		hits->probe = on_sys_exit;
	else if (IS_ENABLED(CONFIG_CFI) || IS_ENABLED(CONFIG_CFI_CLANG))
		/* kCFI and FineIBT trap a call of a function whose type is not the tracepoint's. */
		return -EOPNOTSUPP;
	else
		hits->probe = on_any;
	return 0;
}

static struct tracepoint **place_of(struct kprof_c_hits *hits, const struct tracepoint *point)
{
	unsigned int i;

	for (i = 0; i < MAX_POINTS; i++)
		if (hits->points[i] == point)
			return &hits->points[i];
	return NULL;
}

static void attach(struct tracepoint *point, void *data)
{
	struct kprof_c_hits *hits = data;
	struct tracepoint **place;
	int error = 0;

	if (strcmp(point->name, hits->wanted[0]) && strcmp(point->name, hits->wanted[1] ?: ""))
		return;
	place = place_of(hits, NULL);
	if (!place)
		error = -ENOSPC;
	else if (hits->hit)
		error = tracepoint_probe_register(point, hits->probe, hits);
	if (error) {
		pr_warn("kprof: hits of %s are not counted: error %d\n", point->name, error);
		hits->error = error;
		return;
	}
	*place = point;
}

static void detach(struct tracepoint *point, void *data)
{
	struct kprof_c_hits *hits = data;
	struct tracepoint **place = place_of(hits, point);

	if (!place)
		return;
	if (hits->hit)
		tracepoint_probe_unregister(point, hits->probe, hits);
	*place = NULL;
}

/*
 * The ordinary chain of modules would be too late: by then the kernel has warned of a probe that is
 * still there. This is also called for every loaded module, as it is registered and unregistered.
 */
static int on_module(struct notifier_block *block, unsigned long state, void *data)
{
	struct kprof_c_hits *hits = container_of(block, struct kprof_c_hits, modules);
	const struct module *mod = ((struct tp_module *)data)->mod;
	unsigned int i;

	for (i = 0; i < mod->num_tracepoints; i++) {
		struct tracepoint *point = tracepoint_ptr_deref(&mod->tracepoints_ptrs[i]);

		if (state == MODULE_STATE_COMING)
			attach(point, hits);
		else
			detach(point, hits);
	}
	return NOTIFY_DONE;
}

static int add_tracepoints(struct kprof_c_hits *hits, u32 kind, const char *name)
{
	const char *colon = strchr(name, ':');
	int error;

	strscpy(hits->name, colon ? colon + 1 : name, sizeof(hits->name));
	error = choose_probe(hits, kind, str_has_prefix(name, "syscalls:"));
	if (error)
		return error;
	for_each_kernel_tracepoint(attach, hits);
	hits->modules.notifier_call = on_module;
	/* It fails only for a block that is registered already. */
	register_tracepoint_module_notifier(&hits->modules);
	return READ_ONCE(hits->error) ?: READ_ONCE(hits->points[0]) ? 0 : -ENOENT;
}

static void remove_tracepoints(struct kprof_c_hits *hits)
{
	if (!hits->modules.notifier_call)
		return;
	unregister_tracepoint_module_notifier(&hits->modules);
	for_each_kernel_tracepoint(detach, hits);
	if (hits->hit)
		tracepoint_synchronize_unregister();
}

#else

static int add_tracepoints(struct kprof_c_hits *hits, u32 kind, const char *name)
{
	return -ENODEV;
}

static void remove_tracepoints(struct kprof_c_hits *hits)
{
}

#endif

#ifdef CONFIG_KPROBES

static int on_kprobe(struct kprobe *kprobe, struct pt_regs *regs)
{
	struct kprof_c_hits *hits = container_of(kprobe, struct kprof_c_hits, kprobe);
	/* A breakpoint's trap is entered like an NMI. An optimised probe is a jump. */
	unsigned int trap = in_nmi() && *kprobe->addr == INT3_INSN_OPCODE ? HARDIRQ_OFFSET : 0;

	/* The handler reads the task's cgroup, which RCU keeps. */
	if (!rcu_is_watching()) {
		atomic_long_inc(&hits->missed);
		return 0;
	}
	tell(hits, &(struct kprof_c_hit){
		.frame = { (u64)kprobe->addr, regs->sp, regs->bp },
		.context = context(regs->flags, trap),
		.place = KPROF_C_AT_INSTRUCTION,
	});
	return 0;
}
NOKPROBE_SYMBOL(on_kprobe);

/*
 * As for the kernel's own kprobe events, a notrace function is refused: tracing itself may need it,
 * and then recurses without end. Another module's is not, or no Rust driver could be probed.
 */
static bool is_safe(struct kprobe *kprobe)
{
	unsigned long address = (unsigned long)kprobe->addr;

	if (address >= MODULES_VADDR)
		return !within_module(address, THIS_MODULE);
	return kprobe_ftrace(kprobe) || !IS_ENABLED(CONFIG_KPROBES_ON_FTRACE);
}

static void remove_kprobe(struct kprof_c_hits *hits)
{
	if (!hits->kprobe.pre_handler)
		return;
	until_memory_suffices(disable_kprobe(&hits->kprobe));
	/* This waits for the handlers. */
	unregister_kprobe(&hits->kprobe);
	atomic_long_add(hits->kprobe.nmissed, &hits->missed);
	hits->kprobe = (struct kprobe){};
}

static int add_kprobe(struct kprof_c_hits *hits)
{
	int error;

	hits->kprobe = (struct kprobe){
		.symbol_name = hits->name,
		.pre_handler = on_kprobe,
		.flags = KPROBE_FLAG_DISABLED,
	};
	error = register_kprobe(&hits->kprobe);
	if (error) {
		hits->kprobe = (struct kprobe){};
		return error;
	}
	if (!is_safe(&hits->kprobe))
		error = -EINVAL;
	else if (hits->hit)
		error = enable_kprobe(&hits->kprobe);
	if (error)
		remove_kprobe(hits);
	return error;
}

#else

static int add_kprobe(struct kprof_c_hits *hits)
{
	return -ENODEV;
}

static void remove_kprobe(struct kprof_c_hits *hits)
{
}

#endif

/* With no handler this only checks the event, and nothing is ever hit. */
struct kprof_c_hits *kprof_c_hits_new(u32 kind, const char *name, size_t len, kprof_c_hit_fn hit)
{
	struct kprof_c_hits *hits = kzalloc(sizeof(*hits), GFP_KERNEL);
	char copy[KPROF_TEXT_LEN] = {};
	int error;

	if (!hits)
		return ERR_PTR(-ENOMEM);
	hits->hit = hit;
	memcpy(copy, name, min(len, sizeof(copy) - 1));
	if (kind == KPROF_EVENT_KPROBE) {
		/* A bare name is the core kernel's, if that has it. */
		strscpy(hits->name, copy + str_has_prefix(copy, "vmlinux:"), sizeof(hits->name));
		/* perf asks the same of a kprobe, however low perf_event_paranoid is. */
		error = perfmon_capable() ? add_kprobe(hits) : -EACCES;
	} else {
		error = add_tracepoints(hits, kind, copy);
	}
	if (!error)
		return hits;
	kprof_c_hits_free(hits);
	return ERR_PTR(error);
}

/* A kprobe dies with its module. This sets it anew, if there is a function of its name again. */
int kprof_c_hits_revive(struct kprof_c_hits *hits)
{
#ifdef CONFIG_KPROBES
	if (hits->kprobe.pre_handler && !kprobe_gone(&hits->kprobe))
		return 0;
#endif
	remove_kprobe(hits);
	return add_kprobe(hits);
}

u64 kprof_c_hits_missed(const struct kprof_c_hits *hits)
{
	u64 missed = atomic_long_read(&hits->missed);

#ifdef CONFIG_KPROBES
	missed += READ_ONCE(hits->kprobe.nmissed);
#endif
	return missed;
}

void kprof_c_hits_free(struct kprof_c_hits *hits)
{
	remove_tracepoints(hits);
	remove_kprobe(hits);
	kfree(hits);
}

void kprof_c_free_nothing(void)
{
	kfree(NULL);
}
