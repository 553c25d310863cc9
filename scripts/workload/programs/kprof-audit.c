// SPDX-License-Identifier: MIT OR Apache-2.0
/* Requires that the books balance, and that every online CPU goes on taking samples. */
#include <sched.h>
#include <time.h>

#include "device.h"

#define SAMPLES		3
#define PATIENCE_S	120

int main(void)
{
	int zero = must(open("/dev/zero", O_RDONLY)), online = 0;
	static char buffer[1 << 16];

	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(cpu, &set);
		if (sched_setaffinity(0, sizeof(set), &set))
			continue;
		__u64 wanted = audit(cpu) + SAMPLES;
		time_t deadline = time(NULL) + PATIENCE_S;

		do {
			if (time(NULL) > deadline)
				errx(1, "CPU %d takes no samples", cpu);
			for (int i = 0; i < 30; i++)
				must(read(zero, buffer, sizeof(buffer)));
		} while (audit(cpu) < wanted);
		online++;
	}
	printf("sampling %d\n", online);
}
