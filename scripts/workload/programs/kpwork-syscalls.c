// SPDX-License-Identifier: MIT OR Apache-2.0
/* Short system calls on a file and a pipe: shallow stacks. */
#include <sys/stat.h>

#include "common.h"

int main(int argc, char **argv)
{
	char path[] = "/tmp/kpwork.XXXXXX", data[256] = { 0 };
	struct stat status;
	int ends[2];

	if (argc != 2)
		errx(2, "usage: kpwork-syscalls ROUNDS");
	unsigned long rounds = number(argv[1]);

	close(must(mkstemp(path)));
	must(pipe(ends));
	while (rounds--) {
		int file = must(open(path, O_RDWR));

		must(pwrite(file, data, sizeof(data), 0));
		must(pread(file, data, sizeof(data), 0));
		must(fstat(file, &status));
		must(close(file));
		must(write(ends[1], data, sizeof(data)));
		must(read(ends[0], data, sizeof(data)));
	}
	must(unlink(path));
}
