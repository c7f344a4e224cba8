/* Durations, shares and counts, as people type and read them. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/error.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

/* Returns 0 if the clock is gone, as a process's is once it has been reaped. */
uint64_t clock_ns(clockid_t clock);

/* "500ms", "30s", "1.5m", "2h" or "7d". Failures are usage errors. */
bool parse_duration(const char *text, uint64_t *ns, GError **error);

/* "1%" or "0.5%", as a fraction. Failures are usage errors. */
bool parse_percent(const char *text, double *fraction, GError **error);

/* "500M", "4G" or "4GiB", in powers of 1024. Failures are usage errors. */
bool parse_size(const char *text, uint64_t *bytes, GError **error);

/* Returned by value, so that `format_count(n).text` can be an argument of printf. */
struct short_text {
	char text[32];
};

struct short_text format_count(uint64_t count); /* 1,234,567 */
struct short_text format_rounded(double count); /* 1.23M */
struct short_text format_duration(uint64_t ns); /* 1.5 s */
struct short_text format_size(uint64_t bytes);	/* 1.5 MiB */

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
