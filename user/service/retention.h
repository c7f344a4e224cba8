/* Keeps the store within its limits: old windows are merged, then dropped. */
#pragma once

#include "service/config.h"
#include "service/store_clock.h"

struct retention_job {
	const struct config *config;
	const struct store_clock *clock;
	int64_t now;
	/* Windows that are not stored yet need the binaries used since then. */
	int64_t keep_binaries_since;
	const int *cancelled; /* Another thread sets it to cut merging short. */
	GHashTable
		/*
		 * Paths of the files that could not take in the next window. It lasts from job to
		 * job.
		 */
		*full_files;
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
