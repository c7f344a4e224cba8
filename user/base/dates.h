/* Dates and times, as people type them. */
#pragma once

#include <stdint.h>

#include "base/units.h"

/* In seconds since 1970. A day or a month has a length; for a moment, `end` equals `start`. */
struct period {
	int64_t start, end;
};

/*
 * "24h", "2 weeks ago", "yesterday 14:00", "2026-03-01", "1 March" and so on; docs/service.md lists
 * the forms. `now` also gives the time zone for a text without one. Failures are usage errors.
 */
bool parse_date(const char *text, GDateTime *now, struct period *period, GError **error);

struct short_text format_date(int64_t time); /* 2026-03-01 14:00, in local time */
