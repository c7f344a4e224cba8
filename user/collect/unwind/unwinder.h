/* The maps by which BPF unwinds stacks, and the buffer through which it sends them. */
#pragma once

#include "collect/core/recording.h"

/* Adds its maps to those that the capture's BPF objects share. */
struct unwinder *unwinder_new(struct shared_state *shared, GError **error);
void unwinder_free(struct unwinder *unwinder);
DEFINE_OWNED(unwinder, unwinder_free)

/* The descriptors of unwind_pages and code_layouts. */
int unwinder_pages_map(const struct unwinder *unwinder);
int unwinder_layouts_map(const struct unwinder *unwinder);

/* Passes the buffer's events to the collectors. Do not call it from a notice's handler. */
void unwinder_drain(struct unwinder *unwinder);
