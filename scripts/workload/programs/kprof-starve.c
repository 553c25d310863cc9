// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Makes the first allocation of an operation fail, then the second, and so on until the operation
 * needs no more. It takes a kernel with fault injection. Prints how many failures that was, or for
 * `join` how many of them left the CPU out.
 */
#include <sys/param.h>
#include <sys/syscall.h>

#include "device.h"

/* As a CPU comes online, only the scheduler allocates after kprof's callback. */
#define MOST_AFTER_KPROF 100

static struct kprof_config config = {
	.table_kib = KPROF_MIN_TABLE_KIB,
	.events[0].period = 1000003,
};
static int countdown, device;
static const char *module, *parameters;
static char module_name[64];
static int cpu_state, left_out;

static void arm(int nth)
{
	char text[16];

	must(pwrite(countdown, text, sprintf(text, "%d", nth), 0));
}

static bool set_online(bool online)
{
	return pwrite(cpu_state, online ? "1" : "0", 1, 0) == 1;
}

/* Whether the failure has happened. */
static bool disarm(void)
{
	/* Reading allocates nothing, but copies to user memory, and that can be the failure. */
	char text[16] = "";
	int kept = errno;
	bool fired = pread(countdown, text, sizeof(text) - 1, 0) > 0 && !atoi(text);

	while (pwrite(countdown, "0", 1, 0) < 0)
		;
	errno = kept;
	return fired;
}

static void check(long result, bool fired, const char *what)
{
	if (result == -1 && !fired)
		err(1, "%s, with no allocation failing", what);
}

static bool start(int nth)
{
	struct kprof_start request = { .config = config };
	struct kprof_status before, after;

	must(ioctl(device, KPROF_IOC_STATUS, &before));
	arm(nth);
	long result = ioctl(device, KPROF_IOC_START, &request);
	bool fired = disarm();
	int error = errno;

	check(result, fired, (char *)request.message);
	must(ioctl(device, KPROF_IOC_STATUS, &after));
	/* A start that fails says why, and leaves the last run's counts. */
	if (result && error != EFAULT) {
		require(after.run_id == before.run_id && after.state == before.state);
		require(after.books.taken == before.books.taken);
		require(error == ENOMEM || request.message[0]);
	}
	audit(0);
	must(ioctl(device, KPROF_IOC_STOP, &(__u64){ 0 }));
	return fired;
}

/* The kernel allocates as it removes hooks. It lists a kprobe that is left; KASAN finds the others. */
static bool stop(int nth)
{
	struct kprof_start request = { .config = config };
	int kprobes = must(open("/sys/kernel/debug/kprobes/list", O_RDONLY));

	must(ioctl(device, KPROF_IOC_START, &request));
	arm(nth);
	long result = ioctl(device, KPROF_IOC_STOP, &(__u64){ 0 });
	bool fired = disarm();

	check(result, fired, "stopping");
	must(ioctl(device, KPROF_IOC_STOP, &(__u64){ 0 }));
	require(!read(kprobes, &(char){ 0 }, 1));
	must(close(kprobes));
	audit(0);
	return fired;
}

/* How many allocations it takes to bring the CPU online while there is no run. */
static int allocations_of_the_kernel(void)
{
	const int plenty = 1000000;
	char left[16] = "";

	require(set_online(false));
	arm(plenty);
	require(set_online(true));
	must(pread(countdown, left, sizeof(left) - 1, 0));
	disarm();
	return plenty - atoi(left);
}

/* A CPU joins a run that is going, and its hotplug thread makes its tables. */
static bool join(int nth)
{
	struct kprof_start request = { .config = config };
	struct kprof_status status;

	require(set_online(false));
	must(ioctl(device, KPROF_IOC_START, &request));
	arm(nth);
	bool came = set_online(true);
	bool fired = disarm();

	must(ioctl(device, KPROF_IOC_STATUS, &status));
	require(fired || !status.cpus_failed);
	/* It is not kprof's to keep a CPU offline, but another's callback may. */
	require(came || (fired && !status.cpus_failed && set_online(true)));
	audit(0);
	must(ioctl(device, KPROF_IOC_STOP, &(__u64){ 0 }));
	left_out += status.cpus_failed > 0;
	return fired;
}

/* Everything that is done to a run that is going. */
static bool use(int nth)
{
	static char bins[1 << 16];
	__u64 size = 0;

	arm(nth);
	int file = open(DEVICE, O_RDWR);
	bool failed = file < 0 || read(file, bins, sizeof(bins)) < 0 ||
		      ioctl(file, KPROF_IOC_SNAPSHOT, &size);
	void *map = failed ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
	bool fired = disarm();

	check((long)map, fired, "reading");
	if (map != MAP_FAILED) {
		check_snapshot(map);
		must(munmap(map, size));
	}
	close(file);
	audit(0);
	if (!fired)
		must(write(device, "\n", 1));
	return fired;
}

static bool load(int nth)
{
	int file = must(open(module, O_RDONLY));

	arm(nth);
	long result = syscall(SYS_finit_module, file, parameters, 0);
	bool fired = disarm();

	check(result, fired, module);
	must(close(file));
	if (!result) {
		audit(0);
		must(syscall(SYS_delete_module, module_name, 0));
	}
	return fired;
}

int main(int argc, char **argv)
{
	bool (*operation)(int nth);
	char path[64];
	int nth = 1;

	operation = argc == 5 && !strcmp(argv[2], "start") ? start :
		    argc == 5 && !strcmp(argv[2], "stop") ? stop :
		    argc == 6 && !strcmp(argv[2], "join") ? join : NULL;
	if (operation) {
		config.mode = number(argv[3]);
		config.source = number(argv[4]);
		if ((config.mode >= KPROF_MODE_CALL_COUNT && config.mode <= KPROF_MODE_ANNOTATED) ||
		    config.mode == KPROF_MODE_LATENCY)
			strcpy((char *)config.functions, "mod:kpwork");
	} else if (argc == 4 && !strcmp(argv[2], "stop")) {
		operation = stop;
		config.events[0].kind = KPROF_EVENT_KPROBE;
		snprintf((char *)config.functions, sizeof(config.functions), "%s", argv[3]);
	} else if (argc == 3 && !strcmp(argv[2], "use")) {
		operation = use;
	} else if (argc == 5 && !strcmp(argv[2], "load")) {
		operation = load;
		module = argv[3];
		parameters = argv[4];
		sscanf(module, "%63[^.]", module_name);
	} else {
		errx(2, "usage: kprof-starve TASK start|stop MODE SOURCE | TASK join MODE SOURCE CPU\n"
			"       kprof-starve TASK stop KPROBE | TASK use | TASK load NAME.ko PARAMETERS\n"
			"TASK, whose allocations fail, is `self` or a PID; MODE and SOURCE are numbers");
	}
	snprintf(path, sizeof(path), "/proc/%s/fail-nth", argv[1]);
	countdown = must(open(path, O_RDWR));
	if (operation != load)
		device = must(open(DEVICE, O_RDWR));
	if (operation == join) {
		snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%s/online", argv[5]);
		cpu_state = must(open(path, O_WRONLY));
		/* The first time can take more than the others. */
		allocations_of_the_kernel();
		nth = MAX(1, allocations_of_the_kernel() - MOST_AFTER_KPROF);
		/* Or some of kprof's allocations would be passed over. */
		require(nth == 1 || (join(nth - 1) && !left_out));
	}
	while (operation(nth))
		nth++;
	printf("%d\n", operation == join ? left_out : nth - 1);
}
