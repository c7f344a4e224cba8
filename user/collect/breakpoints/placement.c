#include "collect/breakpoints/placement.h"

#include "binary/instruction.h"
#include "collect/breakpoints/debug_unit.h"

static bool is_straight(const struct instruction *instruction)
{
	return instruction->transfer == TRANSFER_NONE && !instruction->is_system_call;
}

/* Searches only the function's own code, as no other jumps into its prologue. */
static bool may_be_jumped_to(struct binary *binary, uint64_t address)
{
	const struct function *function = binary_function_at(binary, address);
	g_autoptr(GArray) instructions = array_new(struct instruction);

	if (!function || !instructions_decode(binary, function, instructions))
		return true;
	array_for_each(const struct instruction, instruction, instructions) {
		if (instruction->transfer != TRANSFER_NONE && instruction->target == address)
			return true;
	}
	return function->address == address;
}

/*
 * A uprobe that the kernel single-steps must not meet a breakpoint that it single-steps too. Other
 * tools may place one during a trial, and they place them on entries. So unless the entry is a
 * branch, which the kernel emulates, the instruction after it is counted.
 */
bool placement_find(struct binary *binary, uint64_t entry, struct placement *placement)
{
	struct instruction counter;

	if (!instruction_decode(binary, entry, &counter))
		return false;
	if (debug_unit.steps_over_hits && counter.transfer == TRANSFER_NONE) {
		uint64_t second = entry + counter.length;

		if (may_be_jumped_to(binary, second) ||
		    !instruction_decode(binary, second, &counter))
			return false;
	}
	placement->counter = counter.address;
	placement->next = is_straight(&counter) ? counter.address + counter.length : 0;
	return true;
}
