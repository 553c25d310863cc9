/* SPDX-License-Identifier: GPL-2.0 */
/* The C side of series.rs. Kbuild defines KPROF_HAS_NAME if the kernel exports NAME. */
#ifndef KPROF_SERIES_H
#define KPROF_SERIES_H

#include <linux/capability.h>
#include <linux/perf_event.h>

/* Linux 7.2 hides perf_event_paranoid from modules, so there it counts as high. */
static inline int kprof_allow_cpu(void)
{
#ifdef KPROF_HAS_perf_allow_cpu
	return perf_allow_cpu();
#else
	return perfmon_capable() ? 0 : -EACCES;
#endif
}

#endif
