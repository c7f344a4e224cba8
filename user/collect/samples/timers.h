/*
 * A sampling event on each CPU. One for each thread would be restarted at every context switch,
 * which can cost a server a third of its speed, and would never reach a short thread's first tick.
 */
#pragma once

#include "base/error.h"
#include "collect/kernel/events.h"

struct timer_kind {
	struct perf_event_attr event; /* Without a period. */
	double ns_per_event;
};

struct timers;

/* Borrows the kind and the program. They begin to tick at once. */
struct timers *timers_new(const struct timer_kind *kind, const struct bpf_program *program,
			  uint64_t period_ns, GError **error);
void timers_free(struct timers *timers);

/* Call it often. It brings a few CPUs at a time to the period, and takes on those that are new. */
void timers_adjust(struct timers *timers, uint64_t period_ns);
