/* The sampled blocks of one process, from their allocation to the rows of their heap sites. */
#pragma once

#include "collect/state.h"
#include "stack_events.h"

/* For an allocation, a free or a list of accesses. */
void blocks_see_event(struct member *member, const struct stack_event *event);

/* Counts all its blocks as live at that monotonic time, and forgets them. */
void blocks_end(struct member *member, uint64_t end_ns);

/* Forgets them uncounted. */
void blocks_drop(struct member *member);
