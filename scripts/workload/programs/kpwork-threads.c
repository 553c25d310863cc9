// SPDX-License-Identifier: MIT OR Apache-2.0
/* Two threads, `heavy` and `light`, which clear 64 KiB in the kernel 3N and N times, TURNS times over. */
#include <pthread.h>
#include <sys/prctl.h>

#include "common.h"

struct worker {
	const char *name;
	unsigned long rounds;
	pthread_t thread;
	char buffer[1 << 16];
};

static void *work(void *argument)
{
	struct worker *worker = argument;

	must(prctl(PR_SET_NAME, worker->name));
	int zero = must(open("/dev/zero", O_RDONLY));

	for (unsigned long round = 0; round < worker->rounds; round++)
		must(read(zero, worker->buffer, sizeof(worker->buffer)));
	must(close(zero));
	return NULL;
}

int main(int argc, char **argv)
{
	static struct worker workers[2];

	if (argc != 2 && argc != 3)
		errx(2, "usage: kpwork-threads N [TURNS]");
	for (int i = 0; i < 2; i++) {
		workers[i].name = i ? "light" : "heavy";
		workers[i].rounds = (i ? 1 : 3) * number(argv[1]);
		/* Page faults would add the same work to both. */
		memset(workers[i].buffer, 1, sizeof(workers[i].buffer));
	}
	for (unsigned long turns = argc == 3 ? number(argv[2]) : 1; turns > 0; turns--) {
		for (int i = 0; i < 2; i++)
			if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
				errx(1, "cannot start a thread");
		for (int i = 0; i < 2; i++)
			pthread_join(workers[i].thread, NULL);
	}
}
