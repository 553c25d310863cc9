// SPDX-License-Identifier: GPL-2.0
/* Two functions with shares of 60 and 40 %, and init code that can be made hot. */
#include "spin.h"

static unsigned int init_rounds;
module_param(init_rounds, uint, 0444);

static whole void blue_first(void) { spin(60); }
static whole void blue_second(void) { spin(40); }

static whole void blue_round(void)
{
	blue_first();
	blue_second();
}
RUN_PARAMETER(blue_round);

static whole void __init blue_init_spin(void) { spin(100); }

static int __init blue_init(void)
{
	for (unsigned int i = 0; i < init_rounds; i++) {
		blue_init_spin();
		cond_resched();
	}
	return 0;
}

static void __exit blue_exit(void)
{
}

module_init(blue_init);
module_exit(blue_exit);
MODULE_DESCRIPTION("A workload with known shares and hot init code");
MODULE_LICENSE("GPL");
