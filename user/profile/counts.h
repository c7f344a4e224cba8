/*
 * The rows of a profile's tables. Sampled counts and counted ones never share a table.
 *
 * `records` is how often a branch record showed the event. `samples` is how many samples those came
 * from, which says how far to trust it; profiles of format version 1 add nothing to it. `weight` is
 * how often it would have happened had the CPU run one instruction a nanosecond, so weights taken
 * at different rates add up rightly. estimate/ turns them into executions.
 */
#pragma once

#include <stdint.h>

#include "branch_record.h"

/* A module's number and an ELF virtual address in it. Module 0 stands for all unknown code. */
typedef uint64_t location_t;

#define LOCATION_ADDRESS_BITS 48
#define LOCATION_UNKNOWN ((location_t)0)
#define MAX_ADDRESS ((UINT64_C(1) << LOCATION_ADDRESS_BITS) - 1)
#define MAX_MODULES 65534

static inline location_t location_make(uint32_t module, uint64_t address)
{
	return module && address <= MAX_ADDRESS
		       ? (uint64_t)module << LOCATION_ADDRESS_BITS | address
		       : LOCATION_UNKNOWN;
}

static inline uint32_t location_module(location_t location)
{
	return location >> LOCATION_ADDRESS_BITS;
}

static inline uint64_t location_address(location_t location)
{
	return location & MAX_ADDRESS;
}

/* A taken branch, call or return. */
struct sampled_branch {
	location_t from, to;
	uint64_t kind; /* enum branch_kind; never BRANCH_NONE. */
	uint64_t records, weight, mispredicted_weight, samples;
};

/* Code that ran with no branch taken. `last` is the address of its last instruction. */
struct sampled_run {
	location_t start, last;
	uint64_t records, weight, samples;
};

/*
 * Where a sample stopped a thread, and the CPU time that it stands for. In kernel_times, `at` lies
 * in the user instruction that entered the kernel.
 */
struct sampled_time {
	location_t at;
	uint64_t samples, ns;
};

/* Of the samples that stopped a thread there, those whose traces ended before their full length. */
struct short_traces {
	location_t at;
	uint64_t at_system_calls, otherwise;
};

/*
 * The counters that an instruction adds one to. A reading is the rise of one of them between two
 * traces that saw it, and the weight of the additions in the first.
 */
struct counter_reading {
	location_t at;
	uint64_t counters, readings;
	uint64_t rise, weight;
};

/*
 * A counter with fewer readings, on average, was short-lived and seen only by luck. Its rise would
 * give too low a rate.
 */
#define FEWEST_READINGS_EACH 8

/*
 * Trials of a hardware breakpoint on a function. Each adds the rate that it found times the span of
 * CPU time that it stands for, and the weight that later samples gave the function in as much time.
 */
struct breakpoint_trial {
	location_t function;
	uint64_t trials;
	uint64_t entries, entries_squared;
	/* A lower bound, which assumes the lowest possible cost of a hit. */
	uint64_t least_entries;
	uint64_t weight, samples;
};

/* A function that had a probe. One without a row was not counted, which is not zero. */
struct counted_function {
	location_t function;
	uint64_t entries, external_entries;
	uint64_t probed_ns; /* Of the target's CPU time; compare the module's cpu_ns. */
	/* Each figure is exact if this equals its module's number of captures. */
	uint64_t exact_entry_captures;
	uint64_t exact_caller_captures; /* Calls to it, and its external entries. */
	uint64_t exact_edge_captures;	/* Its blocks, its edges and the calls that it makes. */
};

/*
 * A call or tail call. `site` is the calling instruction; if it is not known, address 0 of the
 * caller's module, or else LOCATION_UNKNOWN. `target` is LOCATION_UNKNOWN for a call that leaves
 * the module to a function that had no probe.
 */
struct counted_call {
	location_t site, target;
	uint64_t kind; /* enum branch_kind */
	uint64_t count;
};

/*
 * Code that ran `count` times, in a function with exact edges. A block takes several rows if a call
 * in it did not always return. Rows of zero are left out, here and for edges.
 */
struct counted_run {
	location_t start, last;
	uint64_t count;
};

/* A control-flow edge, taken or not; `from` is the last instruction before it. */
struct counted_edge {
	location_t from, to;
	uint64_t count;
};
