// SPDX-License-Identifier: GPL-2.0
/* Work items and timers, for work.rs and timer.rs. Each kind calls a plain function of Rust's. */

#include <linux/hrtimer.h>
#include <linux/timer.h>
#include <asm/irq_regs.h>

#include "helpers.h"

/* How long urgent work waits for a CPU that is busy with something more urgent still. */
#define BOUND_PATIENCE_MS 100

/* An item must stay with one workqueue, so there is one for each. */
struct kprof_c_work {
	struct delayed_work anywhere, bound;
	void (*run)(void);
};

static void run_anywhere(struct work_struct *item)
{
	struct kprof_c_work *work = container_of(item, struct kprof_c_work, anywhere.work);

	cancel_delayed_work(&work->bound);
	work->run();
}

static void run_bound(struct work_struct *item)
{
	struct kprof_c_work *work = container_of(item, struct kprof_c_work, bound.work);

	cancel_delayed_work(&work->anywhere);
	work->run();
}

struct kprof_c_work *kprof_c_work_new(void (*run)(void))
{
	struct kprof_c_work *work = kmalloc(sizeof(*work), GFP_KERNEL);

	if (!work)
		return NULL;
	INIT_DELAYED_WORK(&work->anywhere, run_anywhere);
	INIT_DELAYED_WORK(&work->bound, run_bound);
	work->run = run;
	return work;
}

void kprof_c_work_schedule(struct kprof_c_work *work, unsigned int cpu, unsigned int millis)
{
	unsigned long delay = msecs_to_jiffies(millis);

	cancel_delayed_work(&work->anywhere);
	cancel_delayed_work(&work->bound);
	cpus_read_lock();
	if (kprof_c_cpu_online(cpu)) {
		/* Long timers are coarse, so the fallback needs a wide margin to come second. */
		queue_delayed_work(system_dfl_wq, &work->anywhere, 2 * delay);
		queue_delayed_work_on(cpu, system_highpri_wq, &work->bound, delay);
	} else {
		queue_delayed_work(system_dfl_wq, &work->anywhere, delay);
	}
	cpus_read_unlock();
}

/* This runs with interrupts off. */
void kprof_c_work_hasten(struct kprof_c_work *work, bool here)
{
	unsigned int cpu = smp_processor_id();

	if (here && cpu_active(cpu) && !kprof_c_cpu_isolated(cpu)) {
		queue_delayed_work(system_dfl_wq, &work->anywhere,
				   msecs_to_jiffies(BOUND_PATIENCE_MS));
		queue_delayed_work_on(cpu, system_highpri_wq, &work->bound, 0);
	} else {
		mod_delayed_work(system_dfl_wq, &work->anywhere, 0);
	}
}

void kprof_c_work_free(struct kprof_c_work *work)
{
	cancel_delayed_work_sync(&work->bound);
	cancel_delayed_work_sync(&work->anywhere);
	kfree(work);
}

/*
 * A real-time kernel would otherwise run it in a thread. Some of those still use the work after
 * irq_work_sync() has returned, and its owner has freed it.
 */
void kprof_c_init_irq_work(struct irq_work *work, void (*func)(struct irq_work *))
{
	*work = IRQ_WORK_INIT_HARD(func);
}

struct kprof_c_hrtimer {
	struct hrtimer timer;
	kprof_c_expiry_fn expire;
};

static enum hrtimer_restart run_hrtimer(struct hrtimer *timer)
{
	kprof_c_expiry_fn expire = container_of(timer, struct kprof_c_hrtimer, timer)->expire;
	struct pt_regs *regs = get_irq_regs();
	u64 next;

	if (!regs) {
		hrtimer_forward_now(timer, TICK_NSEC);
		return HRTIMER_RESTART;
	}
	next = expire(regs, hrtimer_get_expires(timer));
	if (!next)
		return HRTIMER_NORESTART;
	hrtimer_set_expires(timer, next);
	return HRTIMER_RESTART;
}

struct kprof_c_hrtimer *kprof_c_hrtimer_new(kprof_c_expiry_fn expire)
{
	struct kprof_c_hrtimer *timer = kzalloc(sizeof(*timer), GFP_KERNEL);

	if (!timer)
		return NULL;
	hrtimer_setup(&timer->timer, run_hrtimer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_HARD);
	timer->expire = expire;
	return timer;
}

void kprof_c_hrtimer_start(struct kprof_c_hrtimer *timer, u64 delay_ns)
{
	hrtimer_start(&timer->timer, ktime_get() + delay_ns, HRTIMER_MODE_ABS_PINNED_HARD);
}

void kprof_c_hrtimer_free(struct kprof_c_hrtimer *timer)
{
	hrtimer_cancel(&timer->timer);
	kfree(timer);
}

struct kprof_c_ticker {
	struct timer_list timer;
	void (*tick)(void);
};

static void run_ticker(struct timer_list *timer)
{
	container_of(timer, struct kprof_c_ticker, timer)->tick();
	mod_timer(timer, jiffies + HZ);
}

struct kprof_c_ticker *kprof_c_ticker_new(unsigned int cpu, void (*tick)(void))
{
	struct kprof_c_ticker *ticker = kmalloc(sizeof(*ticker), GFP_KERNEL);

	if (!ticker)
		return NULL;
	/* With interrupts off, no real-time task can preempt it while a stop waits for it. */
	timer_setup(&ticker->timer, run_ticker, TIMER_DEFERRABLE | TIMER_PINNED | TIMER_IRQSAFE);
	ticker->tick = tick;
	ticker->timer.expires = jiffies + HZ;
	add_timer_on(&ticker->timer, cpu);
	return ticker;
}

void kprof_c_ticker_free(struct kprof_c_ticker *ticker)
{
	timer_delete_sync(&ticker->timer);
	kfree(ticker);
}
