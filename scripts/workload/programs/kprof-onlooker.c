// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * CPU 1 keeps opening /dev/kprof and asking it questions, while CPU 0 has perf open a hardware
 * counter over and over. It ends once each has had N turns.
 */
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "device.h"

static atomic_ulong looks;
static atomic_bool done;

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(sched_setaffinity(0, sizeof(set), &set));
}

static void *look(void *unused)
{
	struct kprof_status status;
	struct kprof_info info;

	move_to(1);
	for (; !done; looks++) {
		int device = must(open(DEVICE, O_RDONLY));

		must(ioctl(device, KPROF_IOC_INFO, &info));
		must(ioctl(device, KPROF_IOC_STATUS, &status));
		must(close(device));
	}
	return unused;
}

int main(int argc, char **argv)
{
	struct perf_event_attr cycles = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(cycles),
		.config = PERF_COUNT_HW_CPU_CYCLES,
	};
	unsigned long opened = 0, refused = 0;
	pthread_t onlooker;

	if (argc != 2)
		errx(2, "usage: kprof-onlooker N");
	unsigned long turns = number(argv[1]);

	move_to(0);
	if (pthread_create(&onlooker, NULL, look, NULL))
		errx(1, "cannot start a thread");
	while (opened + refused < turns || looks < turns) {
		int event = syscall(SYS_perf_event_open, &cycles, -1, 0, -1, 0);

		if (event < 0) {
			refused++;
		} else {
			opened++;
			must(close(event));
		}
	}
	done = true;
	pthread_join(onlooker, NULL);
	printf("looks %lu\nopened %lu\nrefused %lu\n", looks, opened, refused);
}
