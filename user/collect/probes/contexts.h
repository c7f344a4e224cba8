/*
 * The calling contexts of an exact capture. BPF identifies each by a hash of addresses in one
 * process. A call can outlast a window, so the definitions are kept for the whole capture.
 */
#pragma once

#include "collect/core/recording.h"
#include "count_map.h"

/* Calls in contexts beyond this limit are counted as a loss. */
#define MAX_EXACT_CONTEXTS 8000000

struct exact_contexts *exact_contexts_new(struct recording *recording);
void exact_contexts_free(struct exact_contexts *contexts);

/* Takes a slot whose key has DETAIL_CONTEXT. */
void exact_contexts_add(struct exact_contexts *contexts, const struct count_slot *slot);

/*
 * Adds the context to the open window's profile, and returns its id there, or 0 if it was lost.
 * Call it after a drain.
 */
uint64_t exact_contexts_id(struct exact_contexts *contexts, uint64_t hash);

/* Adds the entries to the open window, and starts afresh for the next. */
void exact_contexts_take(struct exact_contexts *contexts);
void exact_contexts_peek(struct exact_contexts *contexts);
