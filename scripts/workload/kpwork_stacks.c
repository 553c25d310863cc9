// SPDX-License-Identifier: GPL-2.0
/* Stacks that no walk can finish, in equal shares, and a function that has no entry hook. */
#include "spin.h"

#define DEPTH 200
#define UNITS 25

static whole void stacks_bottom(void) { spin(UNITS); }

static whole void stacks_deep(unsigned int depth)
{
	if (depth)
		stacks_deep(depth - 1);
	else
		stacks_bottom();
}

/* Spins while its return address is one that holds no code. */
static whole void stacks_bad_return(void)
{
	unsigned long *frame = __builtin_frame_address(0);
	unsigned long saved = READ_ONCE(frame[1]);

	WRITE_ONCE(frame[1], 0xffffdead0000beefUL);
	spin(UNITS);
	WRITE_ONCE(frame[1], saved);
}

/* Spins while the frame pointer that its caller will get back is `wild`. */
static whole void stacks_bad_frame(unsigned long wild)
{
	unsigned long *frame = __builtin_frame_address(0);
	unsigned long saved = READ_ONCE(frame[0]);

	WRITE_ONCE(frame[0], wild ?: (unsigned long)frame);
	spin(UNITS);
	WRITE_ONCE(frame[0], saved);
}

/* Asking for the frame's address makes the unwinder depend on the frame pointer here. */
static whole void stacks_framed(unsigned long wild)
{
	asm volatile("" : : "r"(__builtin_frame_address(0)));
	stacks_bad_frame(wild);
}

static whole notrace void stacks_unhooked(void)
{
	stacks_deep(DEPTH);
	stacks_bad_return();
	/* An address that faults, then a frame that is its own caller. */
	stacks_framed(0xdead000000000000UL);
	stacks_framed(0);
}
RUN_PARAMETER(stacks_unhooked);

MODULE_DESCRIPTION("A workload with damaged and very deep stacks");
MODULE_LICENSE("GPL");
