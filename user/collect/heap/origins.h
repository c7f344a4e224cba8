/*
 * Finds where an allocation was asked for: its stack without the allocator's own frames, and with
 * the frames that tail calls removed.
 */
#pragma once

#include "collect/unwind/places.h"

/* Caches for the open window. A zeroed struct is ready for origins_reset(). */
struct origins {
	struct table places, tail_calls;
};

void origins_reset(struct origins *origins);
void origins_done(struct origins *origins);

struct stack_place origin_of(struct origins *origins, const struct member *member,
			     const struct stack_event *allocation);
