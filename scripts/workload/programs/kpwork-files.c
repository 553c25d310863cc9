// SPDX-License-Identifier: MIT OR Apache-2.0
/* Makes, fills, reads, renames and removes files in a folder: deep stacks in its file system. */
#include "common.h"

int main(int argc, char **argv)
{
	static char data[8192];
	char first[32], second[32];

	if (argc != 3)
		errx(2, "usage: kpwork-files DIR ROUNDS");
	unsigned long rounds = number(argv[2]);

	must(chdir(argv[1]));
	snprintf(first, sizeof(first), "first.%d", getpid());
	snprintf(second, sizeof(second), "second.%d", getpid());
	while (rounds--) {
		int file = must(open(first, O_RDWR | O_CREAT, 0600));

		must(write(file, data, sizeof(data)));
		must(pread(file, data, sizeof(data), 0));
		if (rounds % 64 == 0)
			must(fsync(file));
		must(close(file));
		must(rename(first, second));
		must(unlink(second));
	}
}
