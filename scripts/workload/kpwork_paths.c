// SPDX-License-Identifier: GPL-2.0
/* Many distinct stacks: each round takes the next of 65,536 ways down to one function. */
#include "spin.h"

#define DEPTH 8

static void paths_a(u32 path, int depth), paths_b(u32 path, int depth);
static void paths_c(u32 path, int depth), paths_d(u32 path, int depth);

static whole void paths_leaf(void) { spin(1); }

/* Two bits of the path choose each call. */
static __always_inline void descend(u32 path, int depth)
{
	if (!depth)
		paths_leaf();
	else if (path & 2)
		(path & 1 ? paths_d : paths_c)(path >> 2, depth - 1);
	else
		(path & 1 ? paths_b : paths_a)(path >> 2, depth - 1);
}

static whole void paths_a(u32 path, int depth) { descend(path, depth); }
static whole void paths_b(u32 path, int depth) { descend(path, depth); }
static whole void paths_c(u32 path, int depth) { descend(path, depth); }
static whole void paths_d(u32 path, int depth) { descend(path, depth); }

static void paths_round(void)
{
	static u32 path;

	descend(path++, DEPTH);
}
RUN_PARAMETER(paths_round);

MODULE_DESCRIPTION("A workload with many distinct stacks");
MODULE_LICENSE("GPL");
