/* SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef KPWORK_COMMON_H
#define KPWORK_COMMON_H

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The result of a system call, or the program's end if it failed. */
#define must(call) ({				\
	long result_ = (call);			\
						\
	if (result_ < 0)			\
		err(1, "%s", #call);		\
	result_;				\
})

static inline unsigned long number(const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 0);

	if (*text < '0' || *text > '9' || *end)
		errx(2, "'%s' is not a number", text);
	return value;
}

#endif
