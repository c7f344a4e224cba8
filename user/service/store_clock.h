/*
 * Files in the store are dated by the wall clock, which can jump. The store's file `clock` lists
 * the jumps, so that ages and order stay true. Times are in seconds, and dates in seconds since
 * 1970.
 */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

struct store_clock;

struct store_clock *store_clock_open(const char *store);
void store_clock_free(struct store_clock *clock);
DEFINE_OWNED(store_clock, store_clock_free)

/*
 * Compares the wall clock `now` with `steady`, which is CLOCK_BOOTTIME at the same moment, and
 * records a jump if they have drifted apart. No file is older than `max_age`.
 */
void store_clock_update(struct store_clock *clock, int64_t now, int64_t steady, int64_t max_age);

bool store_clock_save(struct store_clock *clock, GError **error);

/* A clock that was set back shows some dates twice. For such a date, these two differ. */
struct date_range {
	int64_t earliest, latest;
};

/* What the clock would have read at that date, had it been set as it is now. */
struct date_range store_clock_correct(const struct store_clock *clock, int64_t date);

/* Forgets the jumps that are older than max_age. Call it once the files of that age are gone. */
void store_clock_forget(struct store_clock *clock);
