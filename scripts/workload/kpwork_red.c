// SPDX-License-Identifier: GPL-2.0
/* Two functions with shares of 75 and 25 %. In the second build they trade shares and places. */
#include "spin.h"

#ifdef SECOND_BUILD
static whole void red_second(void) { spin(75); }
static whole void red_first(void) { spin(25); }
#else
static whole void red_first(void) { spin(75); }
static whole void red_second(void) { spin(25); }
#endif

static whole void red_round(void)
{
	red_first();
	red_second();
}
RUN_PARAMETER(red_round);

MODULE_DESCRIPTION("A workload with known shares");
MODULE_LICENSE("GPL");
