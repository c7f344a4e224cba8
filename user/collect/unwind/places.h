/* Turns the addresses of a sampled stack into a context of the open window. */
#pragma once

#include "collect/core/recording.h"
#include "stack_events.h"

struct stack_place {
	location_t at;
	uint64_t context;
};

static inline const __u64 *event_addresses(const struct stack_event *event)
{
	return (const void *)(event + 1);
}

/*
 * The function that holds an address, with a cold part counted as its owner; or NULL. `mapping` may
 * be NULL.
 */
const struct function *function_in(const struct mapping *mapping, uint64_t address);

/* Skips the first `innermost` frames, which are the inner ones. */
struct stack_place place_of_frames(const struct member *member, const struct stack_event *event,
				   unsigned innermost);

/* Adds a callee's frame to the place. */
void place_add_frame(const struct member *member, uint64_t space, uint64_t address,
		     struct stack_place *place);

/* A cache from stacks to their places in the open window. This also initializes a zeroed table. */
void places_reset(struct table *places);
bool places_recall(struct table *places, const struct stack_event *event,
		   struct stack_place *place);
void places_remember(struct table *places, const struct stack_event *event,
		     struct stack_place place);
