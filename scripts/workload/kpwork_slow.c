// SPDX-License-Identifier: GPL-2.0
/* A driver with one slow line, in a function that is inlined, and another in its init code. */
#include "spin.h"

#include <linux/string.h>

static unsigned int init_turns;
module_param(init_turns, uint, 0);

static char packet[64] = "a packet";
static unsigned long length;
static volatile unsigned long sum;

static __always_inline void slow_checksum(unsigned long turns)
{
	do sum = sum * 31 + turns; while (--turns); /* planted */
}

static whole void slow_receive(void)
{
	length = strlen(packet);
	slow_checksum(100000); /* inlined here */
	packet[length % 8] = 'a' + sum % 26;
}
RUN_PARAMETER(slow_receive);

static whole int __init slow_init(void)
{
	for (unsigned int turn = init_turns; turn; turn--) sum += turn; /* planted in init */
	return 0;
}
module_init(slow_init);

static void __exit slow_exit(void)
{
}
module_exit(slow_exit);

MODULE_DESCRIPTION("A workload with a known slow line");
MODULE_LICENSE("GPL");
