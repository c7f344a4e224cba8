#include "collect/heap/origins.h"

#include "collect/heap/allocators.h"
#include "collect/heap/tail_calls.h"

/* Enough for operator new, its nothrow form, a helper and malloc. */
#define MOST_ALLOCATOR_FRAMES 5

struct known_call {
	uint64_t space, last_byte;
	struct tail_calls jumps;
};

void origins_reset(struct origins *origins)
{
	places_reset(&origins->places);
	table_done(&origins->tail_calls);
	table_init(&origins->tail_calls, sizeof(struct known_call), 2);
}

void origins_done(struct origins *origins)
{
	table_done(&origins->places);
	table_done(&origins->tail_calls);
}

static unsigned count_allocator_frames(const struct member *member, const struct stack_event *event)
{
	const __u64 *addresses = event_addresses(event);

	for (unsigned i = MIN(event->address_count - 1, MOST_ALLOCATOR_FRAMES); i > 1; i--) {
		const struct function *function = function_in(
			member_find(member, event->space, addresses[i - 1]), addresses[i - 1]);

		if (function && allocator_named(function->name))
			return i;
	}
	return event->address_count > 1;
}

static struct tail_calls jumps_from(struct origins *origins, const struct member *member,
				    uint64_t space, uint64_t last_byte)
{
	struct known_call call = {.space = space, .last_byte = last_byte};
	const struct tail_calls *jumps = (void *)table_values(&origins->tail_calls, &call);

	if (jumps)
		return *jumps;
	call.jumps = tail_calls_to_allocator(member, space, last_byte);
	table_add(&origins->tail_calls, &call);
	return call.jumps;
}

struct stack_place origin_of(struct origins *origins, const struct member *member,
			     const struct stack_event *allocation)
{
	struct stack_place place;

	if (allocation->address_count == 0)
		return place_of_frames(member, allocation, 0);
	if (places_recall(&origins->places, allocation, &place))
		return place;

	unsigned innermost = count_allocator_frames(member, allocation);
	struct tail_calls jumps = jumps_from(origins, member, allocation->space,
					     event_addresses(allocation)[innermost]);

	place = place_of_frames(member, allocation, innermost);
	for (unsigned i = 0; i < jumps.count; i++)
		place_add_frame(member, allocation->space, jumps.addresses[i], &place);
	places_remember(&origins->places, allocation, place);
	return place;
}
