/*
 * The contexts that an exact capture's probes have defined. BPF names them by hashes of addresses
 * in one process, and a call can outlast a window, so the definitions are kept throughout.
 */
#pragma once

#include "collect/core/recording.h"
#include "count_map.h"

/* Calls in further contexts are counted as a loss. */
#define MAX_EXACT_CONTEXTS 8000000

struct exact_contexts *exact_contexts_new(struct recording *recording);
void exact_contexts_free(struct exact_contexts *contexts);

/* For a count with DETAIL_CONTEXT. */
void exact_contexts_add(struct exact_contexts *contexts, const struct count_slot *slot);

/* After a drain: the id in the open window's profile, which gains the context; 0 if it is lost. */
uint64_t exact_contexts_id(struct exact_contexts *contexts, uint64_t hash);

/* Adds the entries to the open window, and starts afresh for the next. */
void exact_contexts_take(struct exact_contexts *contexts);
void exact_contexts_peek(struct exact_contexts *contexts);
