/* Where an allocation was asked for: its stack, less the allocator's frames, plus tail calls. */
#pragma once

#include "collect/unwind/places.h"

/* What has been worked out in the open window. It may start as zeros. */
struct origins {
	struct table places, tail_calls;
};

void origins_reset(struct origins *origins);
void origins_done(struct origins *origins);

struct stack_place origin_of(struct origins *origins, const struct member *member,
			     const struct stack_event *allocation);
