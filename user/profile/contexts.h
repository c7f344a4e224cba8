/*
 * The rows that belong to a call stack. A context is a function together with the whole chain of
 * calls that led to it. Its id is a hash of that chain, the same in every capture of the same
 * builds, so these tables merge by plain addition like all others.
 */
#pragma once

#include "profile/counts.h"

/* In place of a parent's id. */
#define CONTEXT_OUTERMOST 0
#define CONTEXT_CALLERS_UNKNOWN 1

#define MAX_CONTEXT_DEPTH 1024

/*
 * `site` lies inside the instruction that made the call or tail call. That is in the parent's
 * function unless code without probes came between. It is LOCATION_UNKNOWN for calls that were too
 * deep or too many for the tree, whose parent is then the outermost context.
 */
struct context {
	location_t function, site;
	uint64_t id, parent;
};

/* A function that --root chose. */
struct context_root {
	location_t function;
};

/* Stack samples that stopped at `at`, in the context's own function. */
struct context_time {
	location_t at;
	uint64_t context;
	uint64_t samples, ns;
};

struct context_entry {
	uint64_t context;
	uint64_t entries;
};

/* A struct counted_run in one context. */
struct context_run {
	location_t start, last;
	uint64_t context;
	uint64_t count;
};

/* The blocks that were allocated by the call at `at`, in the context's own function. */
struct heap_site {
	location_t at;
	uint64_t context;
	uint64_t samples;
	/* Estimates for all its blocks, and exact if `blocks` equals `samples`. */
	uint64_t blocks, bytes;
	uint64_t live_blocks, live_bytes; /* When the capture or the process ended. */
	/* The sum over its blocks. A live block counts until that end. */
	uint64_t lifetime_us;
	uint64_t migrated_blocks; /* Freed on another CPU. */
	/*
	 * For the sampled blocks only: their size times the time that they were watched, and the
	 * accesses that look-ahead saw.
	 */
	uint64_t watched_byte_ms;
	uint64_t access_records, access_weight;
};

/* How many of a heap site's blocks one CPU allocated and freed. */
struct heap_cpu {
	location_t at;
	uint64_t context, cpu;
	uint64_t allocated, freed;
};
