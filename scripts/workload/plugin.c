// SPDX-License-Identifier: MIT OR Apache-2.0
/* A library whose time is all in the static function HOT. */

static __attribute__((noipa)) void HOT(unsigned long turns)
{
	asm volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
}

/* Executes a million instructions a round. */
void plugin_run(unsigned long rounds)
{
	while (rounds--)
		HOT(500000);
}
