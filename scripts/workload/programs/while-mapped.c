// SPDX-License-Identifier: MIT OR Apache-2.0
/* Runs a shell command while a snapshot of /dev/kprof is mapped and no descriptor is open. */
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../../../include/kprof.h"
#include "common.h"

int main(int argc, char **argv)
{
	__u64 size;

	if (argc != 2)
		errx(2, "usage: while-mapped COMMAND");
	int device = must(open("/dev/kprof", O_RDONLY));

	must(ioctl(device, KPROF_IOC_SNAPSHOT, &size));
	must((long)mmap(NULL, size, PROT_READ, MAP_SHARED, device, 0));
	must(close(device));
	int status = must(system(argv[1]));

	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
