// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * kpwork-plugins ROUNDS STEP...: a step is the path of a library to load and run, `close` to
 * unload it, or `fork` to run it again in a child.
 */
#include "common.h"

#include <dlfcn.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
	void (*run)(unsigned long) = NULL;
	void *library = NULL;

	if (argc < 3 || argv[2][0] != '/')
		errx(2, "usage: kpwork-plugins ROUNDS /LIBRARY [close|fork|/LIBRARY]...");
	for (char **step = argv + 2; *step; step++) {
		if (!strcmp(*step, "close")) {
			dlclose(library);
		} else if (strcmp(*step, "fork")) {
			library = dlopen(*step, RTLD_NOW);
			if (!library || !(run = dlsym(library, "plugin_run")))
				errx(1, "%s", dlerror());
			run(number(argv[1]));
		} else if (must(fork())) {
			must(wait(NULL));
		} else {
			run(number(argv[1]));
			break;
		}
	}
	return 0;
}
