#include "collect/heap/tail_calls.h"

#include "binary/instruction.h"
#include "binary/relocations.h"
#include "collect/heap/allocators.h"

#define MOST_FUNCTIONS_SEARCHED 64

struct search {
	const struct member *member;
	uint64_t space;
	struct tail_calls found;
	size_t ways, functions;
};

static bool follow(struct search *search, const struct mapping *mapping,
		   const struct instruction *transfer, struct tail_calls path);

static bool ends_in_allocator(struct search *search, const char *name, struct tail_calls path)
{
	const struct allocator_arguments *arguments = allocator_named(name);

	if (arguments && arguments->size != OPERAND_NO_REGISTER) {
		search->ways++;
		search->found = path;
	}
	return arguments;
}

static void enter(struct search *search, const struct mapping *mapping,
		  const struct function *function, struct tail_calls path)
{
	if (ends_in_allocator(search, function->name, path) || path.count == MOST_TAIL_CALLS ||
	    ++search->functions > MOST_FUNCTIONS_SEARCHED)
		return;

	g_autoptr(GArray) code = array_new(struct instruction);

	instructions_decode(mapping->image->binary, function, code);
	path.count++;
	array_for_each(const struct instruction, jump, code) {
		path.addresses[path.count - 1] = jump->address + mapping->bias;
		if ((instruction_is_direct_jump(jump) ||
		     jump->transfer == TRANSFER_INDIRECT_JUMP) &&
		    !function_covers(function, jump->target))
			follow(search, mapping, jump, path);
	}
}

/* The dynamic linker may have chosen any file that defines the name. */
static void enter_linked(struct search *search, const char *name, struct tail_calls path)
{
	GArray *mappings = history_latest(search->member->history);

	if (ends_in_allocator(search, name, path) || !mappings)
		return;
	array_for_each(const struct mapping, latest, mappings) {
		struct binary *binary = latest->image->binary;
		const struct function *function =
			binary ? binary_function_named(binary, name) : NULL;
		uint64_t address = function ? function->address + latest->bias : 0;
		const struct mapping *then = member_find(search->member, search->space, address);

		if (address >= latest->start && address < latest->end && then &&
		    then->image == latest->image && then->bias == latest->bias)
			enter(search, then, function, path);
	}
}

/* Returns whether the code says which function the call or jump leads to. */
static bool follow(struct search *search, const struct mapping *mapping,
		   const struct instruction *transfer, struct tail_calls path)
{
	struct binary *binary = mapping->image->binary;
	const struct linked_slot *slot = array_find(binary_linked_slots(binary), transfer->data);
	const struct function *function = binary_function_at(binary, transfer->target);

	if (slot && slot->name) {
		enter_linked(search, slot->name, path);
	} else if (!function || function->address != transfer->target || function->is_cold_part) {
		return false;
	} else if (function->is_plt_stub) {
		g_autofree char *name = g_strndup(function->name, strcspn(function->name, "@"));

		enter_linked(search, name, path);
	} else {
		enter(search, mapping, function, path);
	}
	return true;
}

struct tail_calls tail_calls_to_allocator(const struct member *member, uint64_t space,
					  uint64_t last_byte)
{
	const struct mapping *mapping = member_find(member, space, last_byte);
	struct binary *binary = mapping ? mapping->image->binary : NULL;
	struct search search = {.member = member, .space = space};
	struct instruction call;

	/*
	 * Code cannot be decoded backwards, so each length is tried. Bytes that only look like a
	 * call are ruled out because they do not lead to the start of a function.
	 */
	for (unsigned length = 1; binary && length <= LONGEST_INSTRUCTION; length++) {
		if (instruction_decode(binary, last_byte - mapping->bias + 1 - length, &call) &&
		    call.length == length && instruction_is_call(&call) &&
		    follow(&search, mapping, &call, (struct tail_calls){0}))
			break;
	}
	return search.ways == 1 && search.functions <= MOST_FUNCTIONS_SEARCHED
		       ? search.found
		       : (struct tail_calls){0};
}
