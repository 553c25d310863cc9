// SPDX-License-Identifier: GPL-2.0
/*
 * Kernel work whose true profile is known. Writing "JOB COUNT" to /proc/kpwork does a job in the
 * writer's context. Reading gives the truth about the job that ended last, as "FUNCTION NUMBER"
 * lines.
 */
#define __NO_FORTIFY
#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/workqueue.h>
#include <asm/tsc.h>

#include "spin.h"

#define RECURSION_DEPTH 8

struct truth {
	const char *function[3];
	u64 number[3];
};

static DEFINE_MUTEX(last_lock);
static struct truth last;

static char text[16384];

/* Calls a function of the core kernel, which the compiler would rather expand or drop. */
#define call_core(function, ...) ({			\
	typeof(&function) pointer = function;		\
							\
	OPTIMIZER_HIDE_VAR(pointer);			\
	pointer(__VA_ARGS__);				\
})

static whole int kpwork_profile(unsigned int rounds, struct truth *truth)
{
	*truth = (struct truth){ { "strlen", "memchr", "strnchr" } };
	while (rounds--) {
		u64 time[4];

		time[0] = rdtsc_ordered();
		for (int i = 0; i < 8; i++)
			call_core(strlen, text);
		time[1] = rdtsc_ordered();
		for (int i = 0; i < 3; i++)
			call_core(memchr, text, 0, sizeof(text));
		time[2] = rdtsc_ordered();
		local_irq_disable();
		call_core(strnchr, text, sizeof(text), '!');
		time[3] = rdtsc_ordered();
		local_irq_enable();

		for (int i = 0; i < 3; i++)
			truth->number[i] += time[i + 1] - time[i];
		cond_resched();
	}
	return 0;
}

static whole void kpwork_leaf(unsigned long units) { spin(units); }
static whole void kpwork_middle(void) { kpwork_leaf(50); }
static whole void kpwork_outer(void) { kpwork_middle(); }

static whole void kpwork_recurse(unsigned int depth)
{
	if (depth > 1)
		kpwork_recurse(depth - 1);
	else
		kpwork_leaf(30);
}

static whole void kpwork_in_irq(struct irq_work *work) { kpwork_leaf(20); }

/* Holds the interrupt back until this very function is there to be interrupted. */
static whole void kpwork_interrupted(void)
{
	struct irq_work work = IRQ_WORK_INIT_HARD(kpwork_in_irq);

	local_irq_disable();
	irq_work_queue(&work);
	local_irq_enable();
	while (atomic_read(&work.node.a_flags) & IRQ_WORK_BUSY)
		barrier();
	irq_work_sync(&work);
}

static whole int kpwork_chains(unsigned int rounds, struct truth *truth)
{
	*truth = (struct truth){
		{ "kpwork_outer", "kpwork_recurse", "kpwork_in_irq" },
		{ 500000ULL * rounds, 300000ULL * rounds, 200000ULL * rounds },
	};
	while (rounds--) {
		kpwork_outer();
		kpwork_recurse(RECURSION_DEPTH);
		kpwork_interrupted();
		cond_resched();
	}
	return 0;
}

static whole void kpwork_counted(void) { barrier(); }

static whole void kpwork_caller_a(u64 calls)
{
	while (calls--)
		kpwork_counted();
}

static whole void kpwork_caller_b(u64 calls)
{
	while (calls--)
		kpwork_counted();
}

struct caller {
	struct work_struct work;
	u64 calls;
};

static whole void kpwork_call_on_cpu(struct work_struct *work)
{
	u64 calls = container_of(work, struct caller, work)->calls;

	kpwork_caller_a(calls);
	kpwork_caller_b(2 * calls);
}

static whole int kpwork_calls(unsigned int calls, struct truth *truth)
{
	struct caller *callers = kcalloc(nr_cpu_ids, sizeof(*callers), GFP_KERNEL);
	u64 total = 0;
	int cpu;

	if (!callers)
		return -ENOMEM;
	cpus_read_lock();
	preempt_disable();
	for_each_online_cpu(cpu) {
		INIT_WORK(&callers[cpu].work, kpwork_call_on_cpu);
		callers[cpu].calls = calls;
		schedule_work_on(cpu, &callers[cpu].work);
		total += calls;
	}
	preempt_enable();
	for_each_online_cpu(cpu)
		flush_work(&callers[cpu].work);
	cpus_read_unlock();
	kfree(callers);

	*truth = (struct truth){
		{ "kpwork_caller_a", "kpwork_caller_b", "kpwork_counted" },
		{ total, 2 * total, 3 * total },
	};
	return 0;
}

static whole void kpwork_short_nap(void) { usleep_range(10000, 10000); }
static whole void kpwork_long_nap(void) { usleep_range(30000, 30000); }

static whole int kpwork_sleep(unsigned int rounds, struct truth *truth)
{
	*truth = (struct truth){ { "kpwork_short_nap", "kpwork_long_nap" } };
	while (rounds--) {
		u64 start = ktime_get_ns(), middle;

		kpwork_short_nap();
		middle = ktime_get_ns();
		kpwork_long_nap();
		truth->number[0] += middle - start;
		truth->number[1] += ktime_get_ns() - middle;
	}
	return 0;
}

static const struct {
	const char *name;
	int (*run)(unsigned int count, struct truth *truth);
} jobs[] = {
	{ "profile", kpwork_profile },
	{ "chains", kpwork_chains },
	{ "calls", kpwork_calls },
	{ "sleep", kpwork_sleep },
};

static whole int kpwork_run(char *line)
{
	const char *name = strsep(&line, " ");
	struct truth truth;
	unsigned int count;

	if (!line || kstrtouint(line, 0, &count))
		return -EINVAL;
	for (int i = 0; i < ARRAY_SIZE(jobs); i++) {
		if (!strcmp(name, jobs[i].name)) {
			int err = jobs[i].run(count, &truth);

			guard(mutex)(&last_lock);
			last = err ? (struct truth){} : truth;
			return err;
		}
	}
	return -EINVAL;
}

static ssize_t kpwork_write(struct file *file, const char __user *from, size_t size,
			    loff_t *offset)
{
	char line[32] = {};

	if (size >= sizeof(line))
		return -EINVAL;
	if (copy_from_user(line, from, size))
		return -EFAULT;
	return kpwork_run(line) ?: size;
}

static int kpwork_show(struct seq_file *file, void *unused)
{
	guard(mutex)(&last_lock);
	for (int i = 0; i < ARRAY_SIZE(last.function) && last.function[i]; i++)
		seq_printf(file, "%s %llu\n", last.function[i], last.number[i]);
	return 0;
}

static int kpwork_open(struct inode *inode, struct file *file)
{
	return single_open(file, kpwork_show, NULL);
}

static const struct proc_ops kpwork_ops = {
	.proc_open = kpwork_open,
	.proc_read = seq_read,
	.proc_write = kpwork_write,
	.proc_lseek = seq_lseek,
	.proc_release = single_release,
};

static int __init kpwork_init(void)
{
	memset(text, 'x', sizeof(text) - 1);
	return proc_create("kpwork", 0600, NULL, &kpwork_ops) ? 0 : -ENOMEM;
}

static void __exit kpwork_exit(void)
{
	remove_proc_entry("kpwork", NULL);
}

module_init(kpwork_init);
module_exit(kpwork_exit);
MODULE_DESCRIPTION("Workloads with known profiles, stacks, calls and sleeps");
MODULE_LICENSE("GPL");
