/* What a plan's probes are to count, and the results that they give. */
#pragma once

#include "binary/binary.h"
#include "probe_site.h"
#include "profile/profile.h"

enum plan_depth {
	/*
	 * One site for each function, found without reading the rest of the binary. Entries are
	 * exact; a tail call can hide a caller.
	 */
	PLAN_ENTRIES,
	PLAN_CALLS, /* Also tail jumps, so that callers and external entries are exact. */
	PLAN_EDGES, /* Also every block and edge. */
};

#define NO_SITE UINT32_MAX

/* Hits of one site that had the same return address and destination. */
struct tally {
	uint64_t site;
	location_t return_address; /* With SITE_RETURN_ADDRESS; else LOCATION_UNKNOWN. */
	uint64_t destination; /* With SITE_OPERAND a location; with SITE_CONDITION, 1 if taken. */
	uint64_t count;
};

static inline void tallies_init(struct table *table)
{
	table_init(table, sizeof(struct tally), offsetof(struct tally, count) / sizeof(uint64_t));
}

/* What became of one site. Its tallies add up to less than its hits if some were lost. */
struct site_result {
	uint64_t hits, taken;
	/* Hits that were the first of a thread that was already running when counting began. */
	uint64_t starts;
	uint64_t later_hits; /* Those that came while the other sites were being read. */
	uint64_t probed_ns;
	bool was_placed;    /* False if it was never tried, or the kernel refused it. */
	bool covers_window; /* It was in place, in every process, for all of the window. */
};

struct plan_results {
	const struct site_result *sites;
	const struct table *tallies; /* Of struct tally, sorted. */
	/* Likewise: the last hits of threads that were running when counting ended. */
	const struct table *endings;
	/* The binary of a module that holds callers, or NULL. */
	struct binary *(*binary_of)(uint32_t module, void *data);
	void *data;
	bool is_in_flight; /* Counting goes on, so the sites need not add up. */
};

/* A tally of the hits in one calling context of a function. */
struct context_tally {
	uint64_t function, context;
	uint64_t site, destination;
	uint64_t hits, starts, endings;
};
