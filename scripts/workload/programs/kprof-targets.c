// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Checks threads, cgroups and targets through the device alone, and prints what it finds. It needs
 * an idle kprof, and the folder at which cgroup2 is mounted.
 */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "device.h"

#define ROUNDS	300
#define CROWD	1500

static int device, zero;
static struct kprof_start_targets request;
static const struct kprof_snapshot *snapshot;

static void work(int rounds)
{
	static char buffer[1 << 16];

	while (rounds--)
		must(read(zero, buffer, sizeof(buffer)));
}

static void nap(int times)
{
	while (times--)
		usleep(1000);
}

static void prepare(__u32 mode, __u32 flags)
{
	request = (struct kprof_start_targets){ .start.config = { .mode = mode, .flags = flags } };
	request.start.config.events[0].period = 200003;
	if (mode == KPROF_MODE_CALL_COUNT)
		strcpy((char *)request.start.config.functions, "read_zero");
}

static void aim(__u32 kind, __u64 id)
{
	request.targets[request.count++] = (struct kprof_target){ .id = id, .kind = kind };
}

static __u64 start(void)
{
	if (ioctl(device, KPROF_IOC_START_TARGETS, &request))
		err(1, "%s", request.start.message);
	return request.start.run_id;
}

static void stop(void)
{
	__u64 size;

	must(ioctl(device, KPROF_IOC_STOP, &(__u64){ 0 }));
	must(ioctl(device, KPROF_IOC_SNAPSHOT, &size));
	snapshot = (void *)must((long)mmap(NULL, size, PROT_READ, MAP_SHARED, device, 0));
	check_snapshot(snapshot);
}

static const void *entries(__u32 kind)
{
	return (const char *)snapshot + section(snapshot, kind)->offset;
}

static const struct kprof_books *books(void)
{
	return &((const struct kprof_status *)entries(KPROF_SECTION_STATUS))->books;
}

static bool matches(__u32 index, const char *thread, const char *path)
{
	const struct kprof_task *task = (const struct kprof_task *)entries(KPROF_SECTION_TASKS) + index;
	const struct kprof_cgroup *cgroup =
		(const struct kprof_cgroup *)entries(KPROF_SECTION_CGROUPS) + task->cgroup;
	const char *strings = entries(KPROF_SECTION_STRINGS);

	return (!thread || !strcmp((const char *)task->thread_name, thread)) &&
	       (!path || (cgroup->path_len == strlen(path) &&
			  !memcmp(strings + cgroup->path, path, cgroup->path_len)));
}

/* The samples or sleeps of the threads with this name in the cgroup with this path; NULL is any. */
static __u64 count(const char *thread, const char *path)
{
	__u64 sum = 0;

	for_each_entry(kprof_row, row, snapshot, KPROF_SECTION_ROWS)
		sum += matches(row->task, thread, path) ? row->weight : 0;
	for_each_entry(kprof_sleep, sleep, snapshot, KPROF_SECTION_SLEEPS)
		sum += matches(sleep->task, thread, path) ? sleep->count : 0;
	return sum;
}

/* Makes a cgroup, and gives its id. */
static __u64 create(const char *path)
{
	struct stat status;

	must(mkdir(path, 0755));
	must(stat(path, &status));
	return status.st_ino;
}

static void join(const char *path)
{
	int folder = must(open(path, O_PATH)), file = must(openat(folder, "cgroup.procs", O_WRONLY));

	must(write(file, "0", 1));
	must(close(file));
	must(close(folder));
}

static void *other_thread(void *unused)
{
	must(prctl(PR_SET_NAME, "other"));
	work(ROUNDS);
	return unused;
}

/* This thread, another and a child process each do the same work. */
static void three_work(void)
{
	pthread_t thread;

	work(ROUNDS);
	require(!pthread_create(&thread, NULL, other_thread, NULL) && !pthread_join(thread, NULL));
	if (!must(fork())) {
		must(prctl(PR_SET_NAME, "child"));
		work(ROUNDS);
		_exit(0);
	}
	must(wait(NULL));
}

static void threads(void)
{
	prepare(KPROF_MODE_PC, 0);
	start();
	three_work();
	stop();
	require(books()->recorded && count("", "") == books()->recorded);
	require(section(snapshot, KPROF_SECTION_CGROUPS)->count == 1);

	prepare(KPROF_MODE_BACKTRACE, KPROF_FLAG_THREADS);
	start();
	three_work();
	stop();
	printf("main %llu\nother %llu\n", count("main", "/"), count("other", "/"));
	require(count("main", "/") && count("other", "/") && count("child", "/") && !count("", NULL));
	for_each_entry(kprof_task, task, snapshot, KPROF_SECTION_TASKS)
		if (!strcmp((const char *)task->thread_name, "other"))
			require(task->local_pid == (__u32)getpid() && task->tid != task->pid);
}

/* The cgroups come and go within the run, after a reset that makes the totals forget the root. */
static void cgroups(__u32 mode, void (*job)(int), int amount)
{
	prepare(mode, KPROF_FLAG_THREADS);
	start();
	for (int i = 0; i < 2; i++) {
		job(amount / 4);
		audit(0);
	}
	must(ioctl(device, KPROF_IOC_RESET, &(__u64){ 0 }));
	job(amount);
	create("a");
	create("a/b");
	join("a/b");
	job(amount);
	join(".");
	must(rmdir("a/b"));
	must(rmdir("a"));
	stop();
	printf("mode-%u-root %llu\n", mode, count("main", "/"));
	printf("mode-%u-removed %llu\n", mode, count("main", "/a/b"));
	require(count("main", "/") && count("main", "/a/b") && !count("main", ""));
}

static void long_path(void)
{
	enum { LEVELS = 6, STEP = 201 };
	char path[LEVELS * STEP + 2] = ".";

	for (int level = 0; level < LEVELS; level++) {
		sprintf(path + strlen(path), "/%0*d", STEP - 1, level);
		create(path);
	}
	prepare(KPROF_MODE_PC, KPROF_FLAG_THREADS);
	join(path);
	start();
	work(ROUNDS);
	stop();
	join(".");
	char *kept = strdup(path + 1);

	strcpy(kept + (LEVELS - 1) * STEP, "/...");
	require(count("main", kept));
	for (int level = 0; level < LEVELS; level++, *strrchr(path, '/') = 0)
		must(rmdir(path));
}

static __u64 calls_kept(void)
{
	start();
	three_work();
	stop();
	return books()->calls - books()->calls_filtered;
}

static void targets(void)
{
	__u64 outer = create("outer"), sibling = create("sibling");

	create("outer/inner");
	prepare(KPROF_MODE_PC, KPROF_FLAG_THREADS);
	aim(KPROF_TARGET_THREAD, gettid());
	start();
	three_work();
	stop();
	require(books()->recorded && count("main", NULL) == books()->recorded && books()->filtered);

	prepare(KPROF_MODE_SCHED, KPROF_FLAG_THREADS);
	aim(KPROF_TARGET_CGROUP, outer);
	start();
	nap(20);
	join("outer/inner");
	nap(20);
	stop();
	require(count("main", "/outer/inner") >= 20 && !count(NULL, "/") && books()->filtered >= 20);

	/* Calls are counted exactly. */
	const struct { __u32 kind; __u64 id; __u64 workers; } cases[] = {
		{ KPROF_TARGET_THREAD, gettid(), 1 }, { KPROF_TARGET_PROCESS, getpid(), 2 },
		{ KPROF_TARGET_CGROUP, outer, 3 },
	};
	for (int i = 0; i < 3; i++) {
		prepare(KPROF_MODE_CALL_COUNT, 0);
		aim(KPROF_TARGET_CGROUP, sibling);
		aim(cases[i].kind, cases[i].id);
		require(calls_kept() == cases[i].workers * ROUNDS);
	}
	prepare(KPROF_MODE_CALL_COUNT, KPROF_FLAG_DESCENDANTS);
	request.start.config.pid = getpid();
	aim(KPROF_TARGET_CGROUP, sibling);
	aim(KPROF_TARGET_THREAD, gettid());
	require(calls_kept() == 2 * ROUNDS);
	require(!memcmp(entries(KPROF_SECTION_TARGETS), request.targets, 2 * sizeof(*request.targets)));
	join(".");
	must(rmdir("outer/inner"));
	must(rmdir("outer"));
	must(rmdir("sibling"));
}

static __u64 resume(__u32 flags, __u32 kind)
{
	prepare(KPROF_MODE_PC, KPROF_FLAG_RESUME | flags);
	aim(kind, getpid());
	__u64 id = start();

	stop();
	return id;
}

static int keeps_threads(void)
{
	static struct kprof_status now;

	must(ioctl(device, KPROF_IOC_STATUS, &now));
	return now.config.flags & KPROF_FLAG_THREADS;
}

static void resuming(void)
{
	__u64 first = resume(0, KPROF_TARGET_PROCESS);

	require(resume(0, KPROF_TARGET_PROCESS) == first);
	__u64 second = resume(0, KPROF_TARGET_THREAD);

	require(second != first && resume(KPROF_FLAG_THREADS, KPROF_TARGET_THREAD) == second);
	require(!keeps_threads());
	__u64 third = resume(KPROF_FLAG_THREADS, KPROF_TARGET_PROCESS);

	require(resume(0, KPROF_TARGET_PROCESS) == third && keeps_threads());
}

static void refused(int error, const char *words)
{
	require(ioctl(device, KPROF_IOC_START_TARGETS, &request) == -1 && errno == error);
	require(strstr((char *)request.start.message, words));
	require(strstr((char *)request.start.message, "; "));
	prepare(KPROF_MODE_PC, 0);
}

static void refusals(void)
{
	prepare(KPROF_MODE_PC, 0);
	aim(KPROF_TARGET_PROCESS, (1ULL << 32) + 1);
	refused(ESRCH, "no process 4294967297");
	aim(KPROF_TARGET_THREAD, 0);
	refused(ESRCH, "no thread 0");
	aim(KPROF_TARGET_CGROUP, 1ULL << 40);
	refused(ESRCH, "no cgroup");
	aim(0, 1);
	refused(EINVAL, "unknown kind");
	request.count = KPROF_MAX_TARGETS + 1;
	refused(EINVAL, "too many");
	request.targets[3].id = 1;
	refused(EINVAL, "more targets");
	request.reserved[6] = 1;
	refused(EINVAL, "unknown settings");
}

static void *crowd_member(void *barrier)
{
	pthread_barrier_wait(barrier);
	nap(3);
	return NULL;
}

/* More threads than a CPU's table has room for must not cost a sleep its process or its cgroup. */
static void crowd(void)
{
	static pthread_t members[CROWD];
	pthread_barrier_t barrier;
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 16);
	pthread_barrier_init(&barrier, NULL, CROWD);
	prepare(KPROF_MODE_SCHED, KPROF_FLAG_THREADS);
	start();
	for (int i = 0; i < CROWD; i++)
		require(!pthread_create(&members[i], &small, crowd_member, &barrier));
	for (int i = 0; i < CROWD; i++)
		require(!pthread_join(members[i], NULL));
	stop();
	printf("crowd-sleeps %llu\ncrowd-without-thread %llu\n", books()->recorded, count("", NULL));
	require(!books()->lost && !books()->without_task && !count(NULL, ""));
}

int main(int argc, char **argv)
{
	struct kprof_info info;

	if (argc != 2)
		errx(2, "usage: kprof-targets CGROUP2-FOLDER");
	must(chdir(argv[1]));
	must(prctl(PR_SET_NAME, "main"));
	device = must(open(DEVICE, O_RDWR));
	zero = must(open("/dev/zero", O_RDONLY));
	must(ioctl(device, KPROF_IOC_INFO, &info));
	require(info.features & KPROF_FEATURE_THREADS);
	setlinebuf(stdout);
	refusals();
	threads();
	cgroups(KPROF_MODE_PC, work, ROUNDS);
	cgroups(KPROF_MODE_SCHED, nap, 20);
	long_path();
	targets();
	resuming();
	crowd();
	puts("passed 1");
}
