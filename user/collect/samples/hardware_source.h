/* A machine's branch hardware, and how to open it. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "branch_record.h"

struct hardware_source {
	const char *name;
	bool counts_branches;	      /* The event counts branches, and not cycles. */
	struct perf_event_attr event; /* Without a period. It must be bound to a CPU. */
};

/* What a user can do if there is no branch hardware, and if another tool holds it. */
extern const char cure_for_no_hardware[], cure_for_busy_hardware[];

/*
 * Picks the source to try on this CPU. `devices` is the folder in which the kernel lists its PMUs.
 */
struct hardware_source hardware_source_find(const char *devices);

/*
 * Takes the known branches in their order, `rounds` times. The last one is not taken in the last
 * round.
 */
void known_code(uint64_t rounds);
extern const char known_code_end[];

#define KNOWN_BRANCHES 7
extern const struct branch_record known_branches[KNOWN_BRANCHES];
