/* From the addresses of a sampled stack to a context of the open window. */
#pragma once

#include "collect/state.h"
#include "stack_events.h"

struct stack_place {
	location_t at;
	uint64_t context;
};

static inline const __u64 *event_addresses(const struct stack_event *event)
{
	return (const void *)(event + 1);
}

/* For an allocation, this leaves out the allocator's own frames and adds the tail calls to it. */
struct stack_place place_of_stack(const struct member *member, const struct stack_event *event);
