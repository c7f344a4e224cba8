/* Where branch records come from: the perf events that one thread needs. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/array.h"

#define MAX_SOURCE_EVENTS 2

struct sample_source {
	const char *name;
	bool is_hardware;
	double ns_per_event; /* For hardware, a first guess. */
	unsigned event_count;
	struct perf_event_attr events[MAX_SOURCE_EVENTS]; /* Without a period. */
};

/* A timer, for look-ahead. */
struct sample_source sample_source_timer(void);

/* The first kind of hardware that the kernel accepts, or else the timer. */
struct sample_source sample_source_find(void);

/* Threads and processes that `thread` starts later inherit the event. -1 with errno on failure. */
int sample_source_open(const struct sample_source *source, unsigned index, pid_t thread,
		       uint64_t period);

/*
 * Of struct sample_source: the kinds of hardware worth trying on this architecture, best first.
 * `devices` is the folder in which the kernel lists its PMUs.
 */
GArray *hardware_sources(const char *devices);
