/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* Checks of what /dev/kprof gives out. Each ends the program if it fails. */
#ifndef KPWORK_DEVICE_H
#define KPWORK_DEVICE_H

#include <errno.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "../../../include/kprof.h"
#include "common.h"

#define DEVICE "/dev/kprof"

#define require(condition) do {							\
	if (!(condition))							\
		errx(1, "%s:%d: not true: %s", __FILE__, __LINE__, #condition);	\
} while (0)

static inline bool is_zero(const void *bytes, size_t size)
{
	const char *first = bytes;

	return !size || (!*first && !memcmp(first, first + 1, size - 1));
}

/* Nothing may hide behind a text's end. */
static inline bool is_padded(const __u8 *text, size_t size)
{
	size_t length = strnlen((const char *)text, size);

	return length < size && is_zero(text + length, size - length);
}

static inline void check_books(const struct kprof_books *books)
{
	require(books->taken == books->recorded + books->filtered + books->lost);
	require(is_zero(books->reserved, sizeof(books->reserved)));
}

static inline void check_status(const struct kprof_status *status)
{
	check_books(&status->books);
	require(status->state <= KPROF_STATE_STOPPED);
	require(is_zero(status->reserved, sizeof(status->reserved)));
	require(is_padded(status->note, sizeof(status->note)));
}

static inline const struct kprof_section *section(const struct kprof_snapshot *snapshot, __u32 kind)
{
	static const struct kprof_section none;
	const struct kprof_section *all = (const void *)(snapshot + 1);

	for (__u32 i = 0; i < snapshot->sections; i++) {
		require(all[i].offset + all[i].count * all[i].entry_size <= snapshot->size);
		if (all[i].kind == kind)
			return &all[i];
	}
	return &none;
}

/* A later module may lengthen the entries, so this steps by the section's own stride. */
#define for_each_entry(type, entry, snapshot, kind)					\
	for (const struct type *entry = (void *)(snapshot) + section(snapshot, kind)->offset,	\
	     *end_ = (void *)entry +								\
		     section(snapshot, kind)->count * section(snapshot, kind)->entry_size;	\
	     entry < end_; entry = (void *)entry + section(snapshot, kind)->entry_size)

/* Every task and cgroup that is referred to is there, and so is each cgroup's path. */
static inline void check_tasks(const struct kprof_snapshot *snapshot)
{
	__u64 tasks = section(snapshot, KPROF_SECTION_TASKS)->count;

	for_each_entry(kprof_row, row, snapshot, KPROF_SECTION_ROWS)
		require(row->task < tasks);
	for_each_entry(kprof_sleep, sleep, snapshot, KPROF_SECTION_SLEEPS)
		require(sleep->task < tasks);
	for_each_entry(kprof_task, task, snapshot, KPROF_SECTION_TASKS) {
		require(task->cgroup < section(snapshot, KPROF_SECTION_CGROUPS)->count);
		require(is_padded(task->thread_name, sizeof(task->thread_name)) && !task->reserved);
	}
	for_each_entry(kprof_cgroup, cgroup, snapshot, KPROF_SECTION_CGROUPS)
		require(cgroup->path + cgroup->path_len <= section(snapshot, KPROF_SECTION_STRINGS)->count);
}

/* The books balance on each CPU, and the CPUs, the rows and the arcs add up to them. */
static inline void check_snapshot(const struct kprof_snapshot *snapshot)
{
	__u64 taken = 0, recorded = 0, calls = 0;

	require(snapshot->magic == KPROF_SNAPSHOT_MAGIC);
	require(section(snapshot, KPROF_SECTION_STATUS)->count == 1);
	check_tasks(snapshot);
	for_each_entry(kprof_cpu, cpu, snapshot, KPROF_SECTION_CPUS) {
		check_books(&cpu->books);
		taken += cpu->books.taken;
	}
	for_each_entry(kprof_row, row, snapshot, KPROF_SECTION_ROWS)
		recorded += row->weight;
	for_each_entry(kprof_sleep, sleep, snapshot, KPROF_SECTION_SLEEPS)
		recorded += sleep->count;
	for_each_entry(kprof_arc, arc, snapshot, KPROF_SECTION_ARCS)
		calls += arc->calls;
	for_each_entry(kprof_status, status, snapshot, KPROF_SECTION_STATUS) {
		const struct kprof_books *books = &status->books;

		check_status(status);
		require(status->targets == section(snapshot, KPROF_SECTION_TARGETS)->count);
		require(books->taken == taken);
		require(books->recorded == recorded);
		require(books->calls == calls + books->calls_filtered + books->calls_lost);
	}
}

/* Takes a snapshot and checks it. Gives the interrupts of one CPU. */
static inline __u64 audit(int cpu_id)
{
	int device = must(open(DEVICE, O_RDONLY));
	__u64 size, interrupts = 0;

	must(ioctl(device, KPROF_IOC_SNAPSHOT, &size));
	struct kprof_snapshot *snapshot =
		(void *)must((long)mmap(NULL, size, PROT_READ, MAP_SHARED, device, 0));

	must(close(device));
	require(snapshot->size == size);
	check_snapshot(snapshot);
	for_each_entry(kprof_cpu, cpu, snapshot, KPROF_SECTION_CPUS)
		if (cpu->id == (__u32)cpu_id)
			interrupts = cpu->books.interrupts;
	must(munmap(snapshot, size));
	return interrupts;
}

#endif
