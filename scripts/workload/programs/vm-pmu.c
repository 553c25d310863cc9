// SPDX-License-Identifier: MIT OR Apache-2.0
/* Watches and disturbs the emulator's PMU, through the msr driver. */
#include <inttypes.h>
#include <stdbool.h>

#include "common.h"

/* As in scripts/qemu/soft-pmu-regs.c. */
#define RIG_STATS	0x4b500000
#define RIG_LVTPC	0x4b500010
#define RIG_OUTSIDE_NMI	0x4b500011
#define RIG_WIPE	0x4b500012

#define ARRAY_SIZE(a)	(sizeof(a) / sizeof(*(a)))

static const char *const stat_names[] = { "msr", "rdpmc", "lvtpc", "interrupts", "busy" };

/* Each register's addresses on Intel, on AMD with the core extension, and on older AMD. */
static const struct {
	const char *name;
	unsigned int count;
	struct { uint32_t base, stride, count; } at[3];
} registers[] = {
	{ "select", 8, { { 0x186, 1, 8 }, { 0xc0010200, 2, 6 }, { 0xc0010000, 1, 4 } } },
	{ "counter", 8, { { 0xc1, 1, 8 }, { 0xc0010201, 2, 6 }, { 0xc0010004, 1, 4 } } },
	{ "fixed-control", 1, { { 0x38d, 0, 1 } } },
	{ "status", 1, { { 0x38e, 0, 1 }, { 0xc0000300, 0, 1 } } },
	{ "control", 1, { { 0x38f, 0, 1 }, { 0xc0000301, 0, 1 } } },
	{ "lvtpc", 1, { { RIG_LVTPC, 0, 1 } } },
};

/* Returns -1 for a CPU that is offline. */
static int open_cpu(unsigned long cpu)
{
	char path[40];

	snprintf(path, sizeof(path), "/dev/cpu/%lu/msr", cpu);
	return open(path, O_RDWR);
}

static int must_open_cpu(const char *cpu)
{
	int fd = open_cpu(number(cpu));

	if (fd < 0)
		err(1, "CPU %s", cpu);
	return fd;
}

static bool read_msr(int fd, uint32_t msr, uint64_t *value)
{
	return pread(fd, value, sizeof(*value), msr) == sizeof(*value);
}

static void write_msr(int fd, uint32_t msr, uint64_t value)
{
	if (pwrite(fd, &value, sizeof(value), msr) < 0)
		err(1, "writing MSR %#x", msr);
}

static void dump_cpu(int cpu, int fd)
{
	for (size_t r = 0; r < ARRAY_SIZE(registers); r++) {
		for (unsigned int n = 0; n < registers[r].count; n++) {
			uint64_t value;
			bool found = false;

			for (int i = 0; i < 3 && !found; i++) {
				typeof(registers[r].at[i]) at = registers[r].at[i];

				found = n < at.count && read_msr(fd, at.base + n * at.stride, &value);
			}
			if (found && registers[r].count > 1)
				printf("cpu%d %s%u 0x%" PRIx64 "\n", cpu, registers[r].name, n, value);
			else if (found)
				printf("cpu%d %s 0x%" PRIx64 "\n", cpu, registers[r].name, value);
		}
	}
}

static uint64_t totals[ARRAY_SIZE(stat_names)];

static void add_stats(int cpu, int fd)
{
	for (size_t i = 0; i < ARRAY_SIZE(totals); i++) {
		uint64_t value;

		if (!read_msr(fd, RIG_STATS + i, &value))
			err(1, "CPU %d has no PMU model", cpu);
		totals[i] += value;
	}
}

static void for_each_cpu(void (*visit)(int cpu, int fd))
{
	int cpus = sysconf(_SC_NPROCESSORS_CONF);

	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = open_cpu(cpu);

		if (fd >= 0) {
			visit(cpu, fd);
			close(fd);
		}
	}
}

int main(int argc, char **argv)
{
	const char *verb = argc > 1 ? argv[1] : "";
	uint64_t value;

	if (access("/dev/cpu/0/msr", F_OK) && system("modprobe msr allow_writes=on"))
		errx(1, "cannot load the msr driver");

	if (argc == 2 && !strcmp(verb, "dump")) {
		for_each_cpu(dump_cpu);
	} else if (argc == 2 && !strcmp(verb, "stats")) {
		for_each_cpu(add_stats);
		for (size_t i = 0; i < ARRAY_SIZE(totals); i++)
			printf("%s %" PRIu64 "\n", stat_names[i], totals[i]);
	} else if ((argc == 3 || argc == 4) && !strcmp(verb, "nmi")) {
		write_msr(must_open_cpu(argv[2]), RIG_OUTSIDE_NMI, argc == 4 ? number(argv[3]) : 0);
	} else if (argc == 4 && !strcmp(verb, "wipe") && !strcmp(argv[3], "counters")) {
		write_msr(must_open_cpu(argv[2]), RIG_WIPE, 1);
	} else if (argc == 4 && !strcmp(verb, "wipe") && !strcmp(argv[3], "selects")) {
		write_msr(must_open_cpu(argv[2]), RIG_WIPE, 2);
	} else if (argc == 4 && !strcmp(verb, "read")) {
		if (!read_msr(must_open_cpu(argv[2]), number(argv[3]), &value))
			err(1, "reading MSR %s", argv[3]);
		printf("0x%" PRIx64 "\n", value);
	} else if (argc == 5 && !strcmp(verb, "write")) {
		write_msr(must_open_cpu(argv[2]), number(argv[3]), number(argv[4]));
	} else {
		errx(2, "usage: vm-pmu dump | stats | nmi CPU [DELAY_NS] | wipe CPU counters|selects\n"
			"              | read CPU MSR | write CPU MSR VALUE");
	}
}
