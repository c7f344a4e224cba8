/* Keeps the store within its limits: old windows are merged, then dropped. */
#pragma once

#include "service/config.h"
#include "service/store_clock.h"

struct retention_job {
	const struct config *config;
	const struct store_clock *clock;
	int64_t now;
	int64_t keep_binaries_since; /* For windows that are not in the store yet. */
	const int *cancelled;	     /* Another thread sets it to cut merging short. */
	GHashTable
		*full_files; /* Paths that had no room for their successors; kept between jobs. */
};

struct retention_result {
	uint64_t files, profile_bytes, binary_bytes; /* What is left. */
	uint64_t dropped_unsent;		     /* Windows dropped before their upload. */
};

/*
 * A crash at any point neither loses a count nor doubles one. If merging fails, dropping still
 * happens and `result` is still filled in.
 */
bool retention_apply(const struct retention_job *job, struct retention_result *result,
		     GError **error);
