// SPDX-License-Identifier: GPL-2.0
/* kprof's only function with an entry hook. Timing it shows what counting a call costs. */

#include "helpers.h"

void kprof_c_hooked(void)
{
}
