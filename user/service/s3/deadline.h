/* A monotonic time in microseconds, which another thread may bring forward. NULL stands for none.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

static inline bool deadline_has_passed(const _Atomic int64_t *deadline_us)
{
	return deadline_us && g_get_monotonic_time() >= *deadline_us;
}
