/* The limit on the files that this process has open. */
#pragma once

#include <sys/resource.h>

/* Raises it as far as is allowed. The usual limit is only 1,024. */
static inline void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &limit);
	}
}
