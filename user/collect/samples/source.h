/* Where branch records come from: the perf event that each CPU gets. */
#pragma once

#include "base/error.h"
#include "collect/core/options.h"
#include "collect/kernel/events.h"

#define MAX_SOURCE_EVENTS 2

struct sample_source {
	const char *name;
	bool is_hardware;
	double ns_per_event; /* For hardware, a first guess. */
	unsigned event_count;
	/* Without a period. A CPU takes the one that is for its type of core. */
	struct perf_event_attr events[MAX_SOURCE_EVENTS];
};

/* Fails only if hardware is demanded and missing. */
bool sample_source_choose(enum source_choice choice, struct sample_source *source, GError **error);

/*
 * Of struct sample_source: the kinds of hardware worth trying on this architecture, best first.
 * `devices` is the folder in which the kernel lists its PMUs.
 */
GArray *hardware_sources(const char *devices);
