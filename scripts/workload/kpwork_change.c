// SPDX-License-Identifier: GPL-2.0
/* A round of 1,250,000 instructions, one part of which a parameter slows down. */
#include "spin.h"

static unsigned int slowdown;
module_param(slowdown, uint, 0600);
MODULE_PARM_DESC(slowdown, "Percent to add to change_planted");

static whole void change_planted(void) { spin(100 + READ_ONCE(slowdown)); }
static whole void change_steady(void) { spin(24); }
static whole void change_rare(void) { spin(1); }

static whole void change_round(void)
{
	change_planted();
	change_steady();
	change_rare();
}
RUN_PARAMETER(change_round);

MODULE_DESCRIPTION("A workload with a slowdown to plant");
MODULE_LICENSE("GPL");
