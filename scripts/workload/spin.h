/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KPWORK_SPIN_H
#define KPWORK_SPIN_H

#include <linux/module.h>
#include <linux/sched.h>

/* A function that the compiler neither inlines, clones nor renames. */
#if __has_attribute(noipa)
#define whole __attribute__((noipa))
#else
#define whole noinline __used
#endif

/* Executes 10,000 instructions a unit, inside the calling function. */
static __always_inline void spin(unsigned long units)
{
	unsigned long turns = units * 5000;

	asm volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
}

/* Defines the parameter `run`: writing a number to it calls `round` that many times. */
#define RUN_PARAMETER(round)							\
	static int set_run(const char *text, const struct kernel_param *param)	\
	{									\
		unsigned int rounds;						\
		int err = kstrtouint(text, 0, &rounds);				\
										\
		while (!err && rounds--) {					\
			round();						\
			cond_resched();						\
		}								\
		return err;							\
	}									\
	module_param_call(run, set_run, NULL, NULL, 0200)

#endif
