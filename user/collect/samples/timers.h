/*
 * A sampling event on each CPU. One for each thread would be restarted at every context switch,
 * which can cost a server a third of its speed, and would never reach a short thread's first tick.
 */
#pragma once

#include "collect/samples/source.h"

struct timers;

/* Borrows the source and the program. They begin to tick at once. */
struct timers *timers_new(const struct sample_source *source, const struct bpf_program *program,
			  uint64_t period_ns, GError **error);
void timers_free(struct timers *timers);

/* Call it often. It brings a few CPUs at a time to the period, and takes on those that are new. */
void timers_adjust(struct timers *timers, uint64_t period_ns);
