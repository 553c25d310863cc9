// SPDX-License-Identifier: GPL-2.0
/* Holds an fprobe with a return hook, so that kprof's is neither the kernel's first nor its last. */
#include <linux/fprobe.h>

#include "spin.h"

static whole void fprobe_never_called(void) { spin(1); }

/* As the hook never runs, its type, which differs between kernels, does not matter. */
static struct fprobe probe = { .exit_handler = (void *)fprobe_never_called };

static int __init hold(void)
{
	unsigned long address = (unsigned long)fprobe_never_called;

	return register_fprobe_ips(&probe, &address, 1);
}

static void __exit let_go(void)
{
	unregister_fprobe(&probe);
}

module_init(hold);
module_exit(let_go);
MODULE_DESCRIPTION("Another user of the kernel's return hooks");
MODULE_LICENSE("GPL");
