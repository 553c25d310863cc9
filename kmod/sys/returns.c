// SPDX-License-Identifier: GPL-2.0
/* Hooks on both ends of calls, for returns.rs: an fprobe, or else a kretprobe for each function. */

#include <linux/fprobe.h>
#include <linux/kprobes.h>

#include "helpers.h"

#ifdef CONFIG_DYNAMIC_FTRACE
/* How struct ftrace_hash begins. ftrace offers no other way to learn what a glob has matched. */
struct filter {
	unsigned long size_bits;
	struct hlist_head *buckets;
	unsigned long count;
};

struct filter_entry {
	struct hlist_node link;
	unsigned long address;
};

/* Copies as many addresses of the filter as there is room for, and gives how many it has. */
size_t kprof_c_filtered(struct ftrace_ops *ops, unsigned long *addresses, size_t room)
{
	struct filter *filter = ops->func_hash ? (void *)rcu_dereference_raw(ops->func_hash->filter_hash) : NULL;
	struct filter_entry *entry;
	size_t bucket, count = 0;

	if (!filter || !filter->count)
		return 0;
	for (bucket = 0; bucket < 1UL << filter->size_bits; bucket++)
		hlist_for_each_entry(entry, &filter->buckets[bucket], link)
			if (count < room)
				addresses[count++] = entry->address;
	return filter->count;
}
#endif

/* 0 asks for the call's return too. */
static __always_inline int enter(const struct kprof_c_callee *callee, struct kprof_c_call *call,
				 unsigned long ip, const struct pt_regs *regs)
{
	if (in_nmi())
		return 1;
	call->entry = (struct kprof_c_frame){ ip, regs->sp, regs->bp };
	return callee->enter(callee->target, call, regs->di);
}

static __always_inline void leave(const struct kprof_c_callee *callee, struct kprof_c_call *call)
{
	unsigned long flags = arch_local_irq_save();

	callee->leave(callee->target, call);
	arch_local_irq_restore(flags);
}

#ifdef KPROF_USES_FPROBE

struct kprof_c_returns {
	struct fprobe probe;
	struct kprof_c_callee callee;
};

#define callee_of(fprobe) (&container_of(fprobe, struct kprof_c_returns, probe)->callee)

#ifdef KPROF_HAS_fprobe_on_graph
typedef struct ftrace_regs hook_regs;
/* At an entry this has the arguments and both stack registers, which is all that is read. */
#define entry_regs(regs) (&arch_ftrace_regs(regs)->regs)
#else
typedef struct pt_regs hook_regs;
#define entry_regs(regs) (regs)
#endif

static int on_entry(struct fprobe *probe, unsigned long ip, unsigned long return_ip,
		    hook_regs *regs, void *call)
{
	return enter(callee_of(probe), call, ip, entry_regs(regs));
}

static void on_return(struct fprobe *probe, unsigned long ip, unsigned long return_ip,
		      hook_regs *regs, void *call)
{
	leave(callee_of(probe), call);
}

struct kprof_c_returns *kprof_c_returns_new(const struct kprof_c_callee *callee,
					    unsigned long *addresses, unsigned int count)
{
	struct kprof_c_returns *returns = kzalloc(sizeof(*returns), GFP_KERNEL);
	int error;

	if (!returns)
		return ERR_PTR(-ENOMEM);
	returns->callee = *callee;
	returns->probe.entry_handler = on_entry;
	returns->probe.exit_handler = on_return;
	returns->probe.entry_data_size = sizeof(struct kprof_c_call);
#ifndef KPROF_HAS_fprobe_on_graph
	/* The calls that can be under way at once. */
	returns->probe.nr_maxactive = 4096;
#endif
	error = register_fprobe_ips(&returns->probe, addresses, count);
	if (!error)
		return returns;
	kfree(returns);
	return ERR_PTR(error);
}

u64 kprof_c_returns_dropped(const struct kprof_c_returns *returns)
{
	return READ_ONCE(returns->probe.nmissed);
}

void kprof_c_returns_free(struct kprof_c_returns *returns)
{
	until_memory_suffices(unregister_fprobe(&returns->probe));
	/* Not every kernel's unregistering waits for the handlers. */
	synchronize_rcu();
	kfree(returns);
}

#elif defined(CONFIG_KRETPROBES)

struct hook {
	struct kretprobe probe;
	struct kprof_c_callee callee;
};

struct kprof_c_returns {
	struct hook *hooks;
	unsigned int count;
	struct kretprobe *registered[];
};

static int on_entry(struct kretprobe_instance *call, struct pt_regs *regs)
{
	struct hook *hook = container_of(get_kretprobe(call), struct hook, probe);

	if (!hook)
		return 1;
	return enter(&hook->callee, (void *)call->data, (unsigned long)hook->probe.kp.addr, regs);
}

static int on_return(struct kretprobe_instance *call, struct pt_regs *regs)
{
	struct hook *hook = container_of(get_kretprobe(call), struct hook, probe);

	if (hook)
		leave(&hook->callee, (void *)call->data);
	return 0;
}

/* It passes over the functions that kprobes forbid, which are what they need themselves. */
struct kprof_c_returns *kprof_c_returns_new(const struct kprof_c_callee *callee,
					    unsigned long *addresses, unsigned int count)
{
	struct kprof_c_returns *returns = kzalloc(struct_size(returns, registered, count), GFP_KERNEL);
	int error = 0;
	unsigned int i;

	static_assert(offsetof(struct hook, probe) == 0);
	if (!returns)
		return ERR_PTR(-ENOMEM);
	returns->hooks = kvcalloc(count, sizeof(*returns->hooks), GFP_KERNEL);
	if (!returns->hooks)
		error = -ENOMEM;
	for (i = 0; i < count && !error; i++) {
		struct kretprobe *probe = &returns->hooks[i].probe;

		returns->hooks[i].callee = *callee;
		probe->kp.addr = (kprobe_opcode_t *)addresses[i];
		probe->entry_handler = on_entry;
		probe->handler = on_return;
		probe->data_size = sizeof(struct kprof_c_call);
		/* The calls that can be under way at once. */
		probe->maxactive = max(2048 / count, 64 + 2 * num_possible_cpus());
		error = register_kretprobe(probe);
		if (!error)
			returns->registered[returns->count++] = probe;
		else if (error == -EINVAL)
			error = 0;
	}
	if (!error)
		return returns;
	kprof_c_returns_free(returns);
	return ERR_PTR(error);
}

u64 kprof_c_returns_dropped(const struct kprof_c_returns *returns)
{
	unsigned int i;
	u64 sum = 0;

	for (i = 0; i < returns->count; i++)
		sum += READ_ONCE(returns->registered[i]->nmissed) +
		       READ_ONCE(returns->registered[i]->kp.nmissed);
	return sum;
}

void kprof_c_returns_free(struct kprof_c_returns *returns)
{
	unsigned int i;

	for (i = 0; i < returns->count; i++)
		until_memory_suffices(disable_kretprobe(returns->registered[i]));
	unregister_kretprobes(returns->registered, returns->count);
	kvfree(returns->hooks);
	kfree(returns);
}

#else

struct kprof_c_returns *kprof_c_returns_new(const struct kprof_c_callee *callee,
					    unsigned long *addresses, unsigned int count)
{
	return ERR_PTR(-ENODEV);
}

u64 kprof_c_returns_dropped(const struct kprof_c_returns *returns)
{
	return 0;
}

void kprof_c_returns_free(struct kprof_c_returns *returns)
{
}

#endif
