/* Where the probes of one binary go, and what their counts then mean. Nothing here knows BPF. */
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

struct plan;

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
	uint64_t starts; /* Hits with which counting caught a thread in full flight. */
	uint64_t probed_ns;
	bool was_placed; /* False if it was never tried, or the kernel refused it. */
	bool is_whole;	 /* It was in place for all of the capture. */
};

struct plan_results {
	const struct site_result *sites;
	const struct table *tallies; /* Of struct tally, sorted. */
	const struct table *endings; /* Likewise: the last hits of threads left in full flight. */
	/* The binary of a module that holds callers, or NULL. */
	struct binary *(*binary_of)(uint32_t module, void *data);
	void *data;
};

struct plan *plan_new(struct binary *binary, enum plan_depth depth);
void plan_free(struct plan *plan);
DEFINE_OWNED(plan, plan_free)

/*
 * Chooses a function, which must be no cold part or PLT stub. With PLAN_ENTRIES this returns its
 * site, or NO_SITE if it has no safe one; otherwise plan_complete() makes all the sites.
 */
uint32_t plan_add(struct plan *plan, const struct function *function);
void plan_complete(struct plan *plan);

/* Of struct probe_site; no two share an address, and each starts an instruction safe to probe. */
GArray *plan_sites(const struct plan *plan);

/* NO_SITE unless the function is planned and has a safe one. */
uint32_t plan_entry_site(const struct plan *plan, const struct function *function);

/* Adds the counted_* rows that the results prove. It leaves the tables unsorted. */
void plan_solve(struct plan *plan, const struct plan_results *results, struct profile *profile,
		uint32_t module);

/* A tally of the hits in one calling context of a function. */
struct context_tally {
	uint64_t function, context;
	uint64_t site, destination;
	uint64_t hits, starts, endings;
};

/* After plan_solve(): adds context_runs. `tallies` is a sorted table of struct context_tally. */
void plan_solve_contexts(struct plan *plan, const struct plan_results *results,
			 const struct table *tallies, struct profile *profile, uint32_t module);

/* Once every plan is solved: adds the calls that its exact edges show and no callee's probe saw. */
void plan_add_other_calls(struct plan *plan, struct profile *profile);

/* After plan_solve(): why a chosen function, or its edges, went uncounted; else NULL. */
const char *plan_note(const struct plan *plan, const struct function *function);
