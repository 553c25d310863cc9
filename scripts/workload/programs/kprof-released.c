// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * A program written against release 0.1.0's kprof.h, of which kprof-0.1.0.h is a frozen copy. It
 * requires what that header promises, and tolerates what it lets later modules add. It needs two
 * CPUs, kpwork.ko, and a kprof.ko that has had no run. It prints the name of each part that passes.
 */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common.h"
#include "kprof-0.1.0.h"

#define ONLINE		2
#define PERIOD		50021
#define CALLS		100
#define NAME		"kprof-released"
#define MS		1000000ULL

static const char *part;
static int device;

#define require(condition) do {								\
	if (!(condition))								\
		errx(1, "%s: line %d: not true: %s", part, __LINE__, #condition);	\
} while (0)

#define refused(error, call) require((call) == -1 && errno == (error))

/* The workload */

static void job(const char *name, int count)
{
	int file = must(open("/proc/kpwork", O_WRONLY));

	must(dprintf(file, "%s %d", name, count));
	must(close(file));
}

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(sched_setaffinity(0, sizeof(set), &set));
}

static void work(void)
{
	job("chains", 10);
	job("profile", 5);
	job("calls", CALLS);
	job("sleep", 1);
}

static void *second_thread(void *unused)
{
	must(prctl(PR_SET_NAME, "second"));
	move_to(1);
	work();
	return unused;
}

/* The first thread works on CPU 0, and then one with another name on CPU 1. */
static void work_in_two_threads(void)
{
	pthread_t thread;

	work();
	require(!pthread_create(&thread, NULL, second_thread, NULL));
	require(!pthread_join(thread, NULL));
}

static pid_t work_in_child(void)
{
	pid_t child = must(fork());
	int status;

	if (!child) {
		work();
		_exit(0);
	}
	must(waitpid(child, &status, 0));
	require(status == 0);
	return child;
}

static __attribute__((noipa, section("user_loop"))) void work_in_user_mode(void)
{
	for (volatile int turns = 2000000; turns; turns--)
		;
}

extern const char __start_user_loop[], __stop_user_loop[];

/* The device */

static int open_device(void)
{
	return must(open("/dev/kprof", O_RDWR));
}

static __u64 start(int file, struct kprof_config config)
{
	struct kprof_start request = { .config = config };

	if (ioctl(file, KPROF_IOC_START, &request))
		err(1, "%s: cannot start: %s", part, request.message);
	require(request.run_id);
	return request.run_id;
}

static void stop(__u64 run_id)
{
	must(ioctl(device, KPROF_IOC_STOP, &run_id));
}

static struct kprof_status status_of(int file)
{
	struct kprof_status status;

	must(ioctl(file, KPROF_IOC_STATUS, &status));
	return status;
}

typedef const struct kprof_snapshot *snapshot_t;

static snapshot_t take_snapshot(void)
{
	__u64 size;

	must(ioctl(device, KPROF_IOC_SNAPSHOT, &size));
	snapshot_t snapshot = (void *)must((long)mmap(NULL, size, PROT_READ, MAP_SHARED, device, 0));

	require(snapshot->magic == KPROF_SNAPSHOT_MAGIC && snapshot->size == size);
	require(snapshot->abi_version == KPROF_ABI_VERSION);
	return snapshot;
}

static const struct kprof_section *section(snapshot_t snapshot, __u32 kind)
{
	static const struct kprof_section none;
	const struct kprof_section *all = (const void *)(snapshot + 1);

	for (__u32 i = 0; i < snapshot->sections; i++)
		if (all[i].kind == kind)
			return &all[i];
	return &none;
}

static const void *entry(snapshot_t snapshot, __u32 kind, __u64 index, size_t size)
{
	const struct kprof_section *found = section(snapshot, kind);

	require(index < found->count && found->entry_size >= size && found->offset % 8 == 0);
	require(found->offset + found->count * found->entry_size <= snapshot->size);
	return (const char *)snapshot + found->offset + index * found->entry_size;
}

#define STATUS_entry	struct kprof_status
#define CPUS_entry	struct kprof_cpu
#define IMAGES_entry	struct kprof_image
#define SYMBOLS_entry	struct kprof_symbol
#define STRINGS_entry	char
#define TASKS_entry	struct kprof_task
#define STACKS_entry	struct kprof_stack
#define FRAMES_entry	__u64
#define ROWS_entry	struct kprof_row
#define ARCS_entry	struct kprof_arc
#define SLEEPS_entry	struct kprof_sleep

#define count(snapshot, KIND) section(snapshot, KPROF_SECTION_##KIND)->count
#define at(snapshot, KIND, index) \
	((const KIND##_entry *)entry(snapshot, KPROF_SECTION_##KIND, index, sizeof(KIND##_entry)))

/* The sum of `value` over a section, each of whose entries in turn is `it`, at index `index`. */
#define sum(snapshot, KIND, value) ({							\
	__u64 sum_ = 0;									\
											\
	for (__u64 index = 0; index < section(snapshot, KPROF_SECTION_##KIND)->count; index++) { \
		const KIND##_entry *it =						\
			entry(snapshot, KPROF_SECTION_##KIND, index, sizeof(*it));	\
											\
		sum_ += (value);							\
	}										\
	sum_;										\
})

static __u32 image_of(__u64 location)
{
	return location >> 32;
}

/* Whether a location lies in the function of kpwork.ko that has this name. */
static bool is_in(snapshot_t snapshot, __u64 location, const char *name)
{
	return sum(snapshot, IMAGES,
		   it->id == image_of(location) && !strcmp((const char *)it->name, "kpwork")) &&
	       sum(snapshot, SYMBOLS,
		   location - it->location < it->size && it->name_len == strlen(name) &&
		   !memcmp(at(snapshot, STRINGS, it->name), name, it->name_len));
}

/* How far out the first caller of this name is, from 1; or 0 if the stack has none. */
static int depth_of(snapshot_t snapshot, __u32 index, const char *name)
{
	const struct kprof_stack *stack = at(snapshot, STACKS, index);

	for (int depth = 0; depth < stack->depth; depth++)
		if (is_in(snapshot, *at(snapshot, FRAMES, stack->first_frame + depth), name))
			return depth + 1;
	return 0;
}

static bool is_of(snapshot_t snapshot, __u32 task, pid_t pid)
{
	return at(snapshot, TASKS, task)->pid == (__u32)pid;
}

/* The checks */

static void check_books(snapshot_t snapshot)
{
	const struct kprof_books *books = &at(snapshot, STATUS, 0)->books;

	require(count(snapshot, STATUS) == 1);
	require(books->taken == books->recorded + books->filtered + books->lost);
	require(!sum(snapshot, CPUS,
		     it->books.taken != it->books.recorded + it->books.filtered + it->books.lost));
	require(sum(snapshot, CPUS, it->books.taken) == books->taken);
	require(sum(snapshot, CPUS, it->books.calls) == books->calls);
	require(sum(snapshot, ROWS, it->weight) + sum(snapshot, SLEEPS, it->count) == books->recorded);
	require(sum(snapshot, ARCS, it->calls) + books->calls_filtered == books->calls);
	require(sum(snapshot, ROWS, it->interrupts) <= books->interrupts);
	require(!sum(snapshot, ROWS, it->event || it->slice || it->cpu >= ONLINE));
	require(!books->lost && !books->calls_lost);
}

#define same(field) (it->field == old->field)

/* Each entry of the earlier snapshot, as `old`, and the later one's at its index, as `it`. */
#define require_kept(earlier, later, KIND, condition)					\
	for (__u64 i = 0; i < section(earlier, KPROF_SECTION_##KIND)->count; i++) {	\
		const KIND##_entry *old = entry(earlier, KPROF_SECTION_##KIND, i, sizeof(*old)); \
		const KIND##_entry *it = entry(later, KPROF_SECTION_##KIND, i, sizeof(*it)); \
											\
		require(condition);							\
	}

static void check_indexes_are_stable(snapshot_t earlier, snapshot_t later)
{
	require_kept(earlier, later, STATUS, same(run_id) && same(resets));
	require_kept(earlier, later, TASKS, same(pid) && !memcmp(it->name, old->name, sizeof(it->name)));
	require_kept(earlier, later, STACKS, same(first_frame) && same(depth) && same(end));
	require_kept(earlier, later, FRAMES, *it == *old);
	require_kept(earlier, later, ROWS, same(location) && same(stack) && same(task) && same(cpu) &&
		     same(context) && it->weight >= old->weight);
	require_kept(earlier, later, ARCS, same(caller) && same(callee) && it->calls >= old->calls);
	require_kept(earlier, later, SLEEPS,
		     same(location) && same(stack) && same(task) && it->count >= old->count);
}

static void check_one_task_entry(snapshot_t snapshot, pid_t process)
{
	__u32 pid = process;

	require(sum(snapshot, TASKS, it->pid == pid) == 1);
	require(sum(snapshot, TASKS, it->pid == pid && it->local_pid == pid &&
		    !strcmp((const char *)it->name, NAME)));
	require(!sum(snapshot, TASKS, !strcmp((const char *)it->name, "second")));
}

/* read() gives the step, each bin of the kernel's text, and the kernel's samples outside it. */
static void check_histogram(snapshot_t snapshot)
{
	const struct kprof_status *status = at(snapshot, STATUS, 0);
	size_t bins = status->text_size / status->step, size = (bins + 2) * sizeof(__u32), done = 0;
	__u32 *expected = calloc(1, size);
	char *found = malloc(size + 1);

	require(expected && found);
	expected[0] = status->step;
	for (__u64 i = 0; i < count(snapshot, ROWS); i++) {
		const struct kprof_row *row = at(snapshot, ROWS, i);

		if (image_of(row->location) == KPROF_IMAGE_VMLINUX)
			expected[1 + (__u32)row->location / status->step] += row->weight;
		else if (!(row->location & KPROF_LOCATION_USER))
			expected[1 + bins] += row->weight;
	}
	must(lseek(device, 0, SEEK_SET));
	for (long got; (got = must(read(device, found + done, size + 1 - done)));)
		done += got;
	require(done == size && !memcmp(found, expected, size));
	free(expected);
	free(found);
}

static bool is_near(double value, double truth)
{
	return value > 0.8 * truth && value < 1.2 * truth;
}

/* `chains 10` spends 10 million cycles in kpwork_leaf, a fifth of them in an interrupt. */
static __u64 leaf_cycles(snapshot_t s, pid_t pid, int cpu)
{
	return PERIOD * sum(s, ROWS, it->weight * (is_of(s, it->task, pid) && it->cpu == cpu &&
						   is_in(s, it->location, "kpwork_leaf")));
}

static void check_rows(snapshot_t s, pid_t child)
{
	__u64 in_irq = sum(s, ROWS, it->weight * (is_in(s, it->location, "kpwork_leaf") &&
			   it->context == (KPROF_CONTEXT_HARDIRQ | KPROF_CONTEXT_IRQS_OFF)));

	require(is_near(leaf_cycles(s, getpid(), 0), 10e6));
	require(is_near(leaf_cycles(s, getpid(), 1), 10e6));
	require(is_near(leaf_cycles(s, child, 0), 10e6));
	require(is_near(PERIOD * in_irq, 6e6));
	require(sum(s, ROWS, image_of(it->location) == KPROF_IMAGE_VMLINUX &&
		    it->context == (KPROF_CONTEXT_TASK | KPROF_CONTEXT_IRQS_OFF)));
}

static void check_stacks(snapshot_t s)
{
	__u64 chain = sum(s, ROWS, it->weight * (is_in(s, it->location, "kpwork_leaf") &&
			  depth_of(s, it->stack, "kpwork_middle") == 1 &&
			  depth_of(s, it->stack, "kpwork_outer") == 2 &&
			  at(s, STACKS, it->stack)->end == KPROF_STACK_ROOT));

	require(at(s, STACKS, 0)->end == KPROF_STACK_NONE);
	require(is_near(PERIOD * chain, 15e6));
}

static __u64 calls_from(snapshot_t s, const char *caller)
{
	return sum(s, ARCS, it->calls * (is_in(s, it->callee, "kpwork_counted") &&
					 (caller ? is_in(s, it->caller, caller) : !it->caller)));
}

static void check_naps(snapshot_t s, pid_t pid, __u64 naps)
{
#define is_nap (is_of(s, it->task, pid) && it->asleep_ns && depth_of(s, it->stack, "kpwork_long_nap"))
	require(sum(s, SLEEPS, is_nap * it->count) >= naps);
	require(is_near(sum(s, SLEEPS, is_nap * it->asleep_ns), naps * 30 * MS));
}

static void try_mode(__u32 mode)
{
	bool counts = mode >= KPROF_MODE_CALL_COUNT && mode <= KPROF_MODE_ANNOTATED;
	bool samples = mode <= KPROF_MODE_BACKTRACE || mode == KPROF_MODE_ANNOTATED;
	struct kprof_config config = { .mode = mode, .events[0].period = samples ? PERIOD : 0 };

	if (counts)
		strcpy((char *)config.functions, "mod:kpwork");
	__u64 run_id = start(device, config);

	work_in_two_threads();
	snapshot_t early = take_snapshot();
	void *copy = memcpy(malloc(early->size), early, early->size);
	pid_t child = work_in_child();
	snapshot_t later = take_snapshot();

	stop(run_id);
	snapshot_t last = take_snapshot();
	struct kprof_status status = status_of(device);

	require(!memcmp(early, copy, early->size));
	require(at(later, STATUS, 0)->state == KPROF_STATE_RUNNING);
	require(status.state == KPROF_STATE_STOPPED && status.run_id == run_id && !status.resets);
	require(status.cpus == ONLINE && !status.cpus_failed && status.duration_ns > 120 * MS);
	require(status.config.mode == mode && status.config.budget_percent == KPROF_DEFAULT_BUDGET);
	require(status.config.source == (samples ? KPROF_SOURCE_DIRECT : KPROF_SOURCE_NONE));
	require(!memcmp(&status.books, &at(last, STATUS, 0)->books, sizeof(status.books)));
	check_books(early);
	check_books(later);
	check_books(last);
	check_indexes_are_stable(early, later);
	check_indexes_are_stable(later, last);

	require(!!count(last, ROWS) == samples && !!count(last, ARCS) == counts);
	require(!!count(last, SLEEPS) == (mode == KPROF_MODE_SCHED));
	if (samples || mode == KPROF_MODE_SCHED) {
		check_one_task_entry(last, getpid());
		check_one_task_entry(last, child);
	}
	if (samples) {
		require(status.config.events[0].period == PERIOD);
		check_rows(last, child);
		check_histogram(last);
	}
	if (mode == KPROF_MODE_BACKTRACE)
		check_stacks(last);
	else
		require(!sum(last, ROWS, it->stack));
	if (mode == KPROF_MODE_CALL_COUNT) {
		require(calls_from(last, NULL) == 3 * ONLINE * 3 * CALLS);
	} else if (counts) {
		require(calls_from(last, "kpwork_caller_a") == 3 * ONLINE * CALLS);
		require(calls_from(last, "kpwork_caller_b") == 3 * ONLINE * 2 * CALLS);
	} else if (mode == KPROF_MODE_SCHED) {
		check_naps(last, getpid(), 2);
		check_naps(last, child, 1);
	}

	must(ioctl(device, KPROF_IOC_RESET, &run_id));
	status = status_of(device);
	require(status.resets == 1 && status.run_id == run_id);
	require(!status.books.taken && !status.books.calls);
	check_books(take_snapshot());
}

static void try_idle(void)
{
	struct kprof_status status = status_of(device);
	struct kprof_info info;

	must(ioctl(device, KPROF_IOC_INFO, &info));
	require(info.abi_version == KPROF_ABI_VERSION && info.version[0]);
	require(info.pmu == KPROF_PMU_INTEL && info.counters == 4 && info.counter_bits == 48);
	require(info.events & (1 << KPROF_EVENT_CYCLES) && is_near(info.tsc_khz, 1e6));
	require(info.features & KPROF_FEATURE_CALLS && info.features & KPROF_FEATURE_SCHED);
	require(info.auto_source == KPROF_SOURCE_DIRECT && !info.note[0]);
	require(status.state == KPROF_STATE_IDLE && status.step && status.text_start);
	check_histogram(take_snapshot());
}

/* Profiles both threads, a child and user mode. */
static snapshot_t profile(struct kprof_config config, pid_t *child)
{
	config.events[0].period = PERIOD;
	__u64 run_id = start(device, config);

	work_in_two_threads();
	work_in_user_mode();
	*child = work_in_child();
	stop(run_id);
	snapshot_t snapshot = take_snapshot();

	check_books(snapshot);
	check_histogram(snapshot);
	return snapshot;
}

static void try_filters(void)
{
	__u64 loop = KPROF_LOCATION_USER | (__u64)__start_user_loop;
	__u64 loop_size = __stop_user_loop - __start_user_loop;
	pid_t self = getpid(), child;
	snapshot_t s;

	s = profile((struct kprof_config){ .pid = self, .source = KPROF_SOURCE_SHARED }, &child);
	require(at(s, STATUS, 0)->config.source == KPROF_SOURCE_SHARED);
	require(leaf_cycles(s, self, 0) && leaf_cycles(s, self, 1) && at(s, STATUS, 0)->books.filtered);
	require(!sum(s, ROWS, !is_of(s, it->task, self) || it->location & KPROF_LOCATION_USER));

	s = profile((struct kprof_config){ .pid = self, .flags = KPROF_FLAG_DESCENDANTS }, &child);
	require(leaf_cycles(s, child, 0) && !sum(s, ROWS, !is_of(s, it->task, child)));

	s = profile((struct kprof_config){ .cpus[0] = 2, .source = KPROF_SOURCE_TIMER }, &child);
	require(at(s, STATUS, 0)->config.source == KPROF_SOURCE_TIMER && at(s, STATUS, 0)->cpus == 1);
	require(leaf_cycles(s, self, 1) && !sum(s, ROWS, it->cpu != 1));

	s = profile((struct kprof_config){ .flags = KPROF_FLAG_USER }, &child);
	require(sum(s, ROWS, it->context == KPROF_CONTEXT_USER));
	require(!sum(s, ROWS,
		     (it->context == KPROF_CONTEXT_USER) != (it->location == KPROF_LOCATION_USER)));

	s = profile((struct kprof_config){
		.mode = KPROF_MODE_BACKTRACE,
		.flags = KPROF_FLAG_USER | KPROF_FLAG_USER_ADDRESSES | KPROF_FLAG_CHECK_UNWIND,
	}, &child);
	require(sum(s, ROWS, it->location - loop < loop_size));
	require(at(s, STATUS, 0)->books.unwind_checked);
}

static void try_lifetimes(void)
{
	struct kprof_start request = { .config.events[0].period = KPROF_MIN_PERIOD - 1 };
	int other = open_device();

	refused(EINVAL, ioctl(device, KPROF_IOC_START, &request));
	require(request.message[0]);
	request = (struct kprof_start){};
	__u64 first = start(device, request.config);

	refused(EBUSY, ioctl(other, KPROF_IOC_START, &request));
	__u64 second = start(other, (struct kprof_config){
		.flags = KPROF_FLAG_REPLACE | KPROF_FLAG_UNTIL_CLOSE });

	refused(ESTALE, ioctl(device, KPROF_IOC_STOP, &first));
	refused(ESTALE, ioctl(device, KPROF_IOC_RESET, &first));
	work();
	must(close(other));
	struct kprof_status closed = status_of(device);

	require(closed.run_id == second && closed.state == KPROF_STATE_STOPPED && closed.books.taken);
	require(is_near(closed.config.events[0].period, 1e9 / KPROF_DEFAULT_HZ));

	other = open_device();
	__u64 hidden = start(other, (struct kprof_config){ .flags = KPROF_FLAG_BACKGROUND });

	work();
	require(status_of(other).run_id == hidden && status_of(other).books.taken);
	require(status_of(device).run_id == second);
	require(status_of(device).books.taken == closed.books.taken);

	require(start(device, (struct kprof_config){ .flags = KPROF_FLAG_RESUME }) == second);
	require(status_of(other).state == KPROF_STATE_STOPPED);
	require(status_of(device).books.taken >= closed.books.taken);
	work();
	stop(0);
	require(status_of(device).books.taken > closed.books.taken);

	must(write(device, "\n", 1));
	require(status_of(device).resets == 1 && !status_of(device).books.taken);
}

#define try(name, call) do { part = name; call; puts(name); } while (0)

int main(void)
{
	device = open_device();
	move_to(0);
	try("idle", try_idle());
	try("pc", try_mode(KPROF_MODE_PC));
	try("backtrace", try_mode(KPROF_MODE_BACKTRACE));
	try("call-count", try_mode(KPROF_MODE_CALL_COUNT));
	try("call-graph", try_mode(KPROF_MODE_CALL_GRAPH));
	try("annotated", try_mode(KPROF_MODE_ANNOTATED));
	try("sched", try_mode(KPROF_MODE_SCHED));
	try("filters", try_filters());
	try("lifetimes", try_lifetimes());
}
