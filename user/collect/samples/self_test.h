/* Tries branch hardware on known code in bpfprof itself, and measures what it costs. */
#pragma once

#include "base/error.h"
#include "collect/samples/hardware_source.h"

struct hardware_traits {
	unsigned depth;
	double ns_per_event; /* Measured on code that makes events as fast as any can. */
	uint64_t interrupt_ns;
	uint64_t switch_ns; /* What an open event adds to each context switch on its CPU. */
};

/* Whether the kernel offers the source at all. Fails with the cause and the cure. */
bool hardware_is_offered(const struct hardware_source *source, GError **error);

/* Takes some tens of milliseconds. Fails with the cause and the cure. */
bool self_test_run(const struct hardware_source *source, struct hardware_traits *traits,
		   GError **error);
