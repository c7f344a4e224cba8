/* From the addresses of a sampled stack to a context of the open window. */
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

/* The whole function that holds an address of the process, or NULL. So may the mapping be. */
const struct function *function_in(const struct mapping *mapping, uint64_t address);

/* It leaves out the frames inside number `innermost`. */
struct stack_place place_of_frames(const struct member *member, const struct stack_event *event,
				   unsigned innermost);

/* Moves the place one call further in. */
void place_add_frame(const struct member *member, uint64_t space, uint64_t address,
		     struct stack_place *place);

/* A table of the places that stacks have had in the open window. It may start as zeros. */
void places_reset(struct table *places);
bool places_recall(struct table *places, const struct stack_event *event,
		   struct stack_place *place);
void places_remember(struct table *places, const struct stack_event *event,
		     struct stack_place place);
