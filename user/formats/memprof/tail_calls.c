#include "formats/memprof/tail_calls.h"

#include "binary/instruction.h"

#define MOST_FUNCTIONS_SEARCHED 64

struct search {
	struct binary *binary;
	uint64_t path[MOST_TAIL_CALLS], *found;
	size_t ways, found_length, functions;
};

static bool is_operator_new(const struct function *function)
{
	return g_str_has_prefix(function->name, "_Znw") || g_str_has_prefix(function->name, "_Zna");
}

static void follow(struct search *search, uint64_t target, size_t depth)
{
	const struct function *function = binary_function_at(search->binary, target);

	if (!function || function->address != target)
		return;
	if (is_operator_new(function)) {
		search->ways++;
		search->found_length = depth;
		memcpy(search->found, search->path, depth * sizeof(*search->path));
		return;
	}
	if (depth == MOST_TAIL_CALLS || ++search->functions > MOST_FUNCTIONS_SEARCHED)
		return;

	g_autoptr(GArray) code = array_new(struct instruction);

	instructions_decode(search->binary, function, code);
	array_for_each(const struct instruction, instruction, code) {
		if (instruction_is_direct_jump(instruction) &&
		    !function_covers(function, instruction->target)) {
			search->path[depth] = instruction->address;
			follow(search, instruction->target, depth + 1);
		}
	}
}

size_t tail_calls_to_new(struct binary *binary, uint64_t address, uint64_t jumps[MOST_TAIL_CALLS])
{
	const struct function *caller = binary_function_at(binary, address);
	g_autoptr(GArray) code = array_new(struct instruction);
	struct search search = {.binary = binary};

	search.found = jumps;
	if (caller)
		instructions_decode(binary, caller, code);
	array_for_each(const struct instruction, call, code) {
		if (call->transfer == TRANSFER_CALL && address - call->address < call->length)
			follow(&search, call->target, 0);
	}
	return search.ways == 1 && search.functions <= MOST_FUNCTIONS_SEARCHED ? search.found_length
									       : 0;
}
