#include "collect/stacks/sampled.h"

#include "binary/references.h"
#include "collect/heap/allocators.h"
#include "collect/heap/tail_calls.h"
#include "collect/member.h"
#include "profile/context_tree.h"

/* As for operator new, its form that does not throw, a helper, and malloc. */
#define MOST_ALLOCATOR_FRAMES 5

struct known_stack {
	uint64_t hash;
	struct stack_place place;
};

static const struct function *function_in(const struct mapping *mapping, uint64_t address)
{
	struct binary *binary = mapping ? mapping->image->binary : NULL;
	const struct function *part =
		binary ? binary_function_at(binary, address - mapping->bias) : NULL;

	return part ? binary_whole_function(binary, part) : NULL;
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

static void add_frame(const struct member *member, uint64_t space, uint64_t address,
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

static struct stack_place add_stack(const struct member *member, const struct stack_event *event)
{
	const __u64 *addresses = event_addresses(event);
	bool is_allocation = event->kind == EVENT_ALLOCATION && event->address_count > 0;
	unsigned innermost = is_allocation ? count_allocator_frames(member, event) : 0;
	unsigned count = event->address_count;
	struct stack_place place = {.context = event->is_complete ? CONTEXT_OUTERMOST
								  : CONTEXT_CALLERS_UNKNOWN};

	/* Unwinding that has gone astray ends at a word that is no address of code. */
	while (!event->is_complete && count > innermost + 1 &&
	       !member_find(member, event->space, addresses[count - 1]))
		count--;
	while (count-- > innermost)
		add_frame(member, event->space, addresses[count], &place);
	if (!is_allocation)
		return place;

	struct tail_calls jumps =
		tail_calls_to_allocator(member, event->space, addresses[innermost]);
	for (unsigned i = 0; i < jumps.count; i++)
		add_frame(member, event->space, jumps.addresses[i], &place);
	return place;
}

static uint64_t hash_stack(const struct stack_event *event)
{
	uint64_t hash = event->space * 2 + event->is_complete;

	for (unsigned i = 0; i < event->address_count; i++)
		hash = context_hash(hash, event_addresses(event)[i]);
	return context_hash(hash, event->kind);
}

struct stack_place place_of_stack(const struct member *member, const struct stack_event *event)
{
	struct table *known = &member->recording->window->known_stacks;
	struct known_stack stack = {.hash = hash_stack(event)};

	if (!known->rows)
		table_init(known, sizeof(stack), 1);

	const uint64_t *place = table_values(known, &stack.hash);
	if (place)
		return (struct stack_place){place[0], place[1]};
	stack.place = add_stack(member, event);
	table_add(known, &stack);
	return stack.place;
}
