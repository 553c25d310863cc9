// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Runs a command beside a real-time task, which works in the kernel for BUSY_US and then naps for
 * NAP_US until the command has ended. Prints how often it took the CPU.
 */
#include <sched.h>
#include <sys/wait.h>
#include <time.h>

#include "common.h"

static unsigned long now_us(void)
{
	struct timespec now;

	must(clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(int argc, char **argv)
{
	static char buffer[1 << 14];
	unsigned long bursts = 0;
	int status;

	if (argc < 4)
		errx(2, "usage: kpwork-hog BUSY_US NAP_US COMMAND...");
	unsigned long busy_us = number(argv[1]), nap_us = number(argv[2]);
	int zero = must(open("/dev/zero", O_RDONLY | O_CLOEXEC));

	must(sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){ 50 }));
	pid_t command = must(fork());

	if (!command) {
		execvp(argv[3], argv + 3);
		err(127, "%s", argv[3]);
	}
	for (; !must(waitpid(command, &status, WNOHANG)); bursts++) {
		for (unsigned long end = now_us() + busy_us; now_us() < end;)
			must(read(zero, buffer, sizeof(buffer)));
		must(usleep(nap_us));
	}
	printf("%lu\n", bursts);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
