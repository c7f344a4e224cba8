#include "collect/unwind/places.h"

#include "binary/references.h"
#include "profile/context_tree.h"

struct known_stack {
	uint64_t hash;
	struct stack_place place;
};

const struct function *function_in(const struct mapping *mapping, uint64_t address)
{
	struct binary *binary = mapping ? mapping->image->binary : NULL;
	const struct function *part =
		binary ? binary_function_at(binary, address - mapping->bias) : NULL;

	return part ? binary_parent_function(binary, part) : NULL;
}

void place_add_frame(const struct member *member, uint64_t space, uint64_t address,
		     struct stack_place *place)
{
	struct window *window = member->recording->window;
	const struct mapping *mapping = member_find(member, space, address);
	const struct function *function = function_in(mapping, address);
	location_t at = window_locate(window, mapping, address);

	place->context = profile_add_context(
		window->profile, place->context, place->at,
		function ? location_make(location_module(at), function->address) : at);
	place->at = at;
}

struct stack_place place_of_frames(const struct member *member, const struct stack_event *event,
				   unsigned innermost)
{
	const __u64 *addresses = event_addresses(event);
	unsigned count = event->address_count;
	struct stack_place place = {.context = event->is_complete ? CONTEXT_OUTERMOST
								  : CONTEXT_CALLERS_UNKNOWN};

	/* Unwinding that went wrong ends in addresses that are not code, which are dropped. */
	while (!event->is_complete && count > innermost + 1 &&
	       !member_find(member, event->space, addresses[count - 1]))
		count--;
	while (count-- > innermost)
		place_add_frame(member, event->space, addresses[count], &place);
	return place;
}

static uint64_t hash_stack(const struct stack_event *event)
{
	uint64_t hash = event->space * 2 + event->is_complete;

	for (unsigned i = 0; i < event->address_count; i++)
		hash = context_hash(hash, event_addresses(event)[i]);
	return hash;
}

void places_reset(struct table *places)
{
	table_done(places);
	table_init(places, sizeof(struct known_stack), 1);
}

bool places_recall(struct table *places, const struct stack_event *event, struct stack_place *place)
{
	const uint64_t *values = table_values(places, &(uint64_t){hash_stack(event)});

	if (values)
		*place = (struct stack_place){values[0], values[1]};
	return values;
}

void places_remember(struct table *places, const struct stack_event *event,
		     struct stack_place place)
{
	table_add(places, &(struct known_stack){hash_stack(event), place});
}
