#include "collect/plan/entries.h"

#include <string.h>

#include "binary/effects.h"
#include "binary/frames.h"
#include "binary/probe_limits.h"

#define MOST_INSTRUCTIONS_BEFORE_SITE 32
#define NO_SAFE_INSTRUCTION "no instruction at its start is safe to probe"
#define UNSEEN_LOOP "it loops back to its start by a jump that cannot be probed"

struct entry_place {
	struct instruction instruction;
	int64_t stack_offset;
	bool is_found;
};

/* The cheapest among the instructions that run exactly once each time the first one does. */
static struct entry_place find_entry_place(struct binary *binary, uint64_t address, uint64_t label)
{
	struct entry_place best = {.instruction.probe_cost = PROBE_NEVER};
	struct instruction instruction;
	int64_t stack_offset = 0, growth;

	for (int i = 0; i < MOST_INSTRUCTIONS_BEFORE_SITE &&
			instruction_decode(binary, address, &instruction) &&
			(address += instruction.length) <= label;
	     i++) {
		limit_probe(binary, &instruction, i == 0);
		if (instruction.probe_cost < best.instruction.probe_cost)
			best = (struct entry_place){instruction, stack_offset, true};
		if (instruction.probe_cost == PROBE_EMULATED ||
		    instruction.transfer != TRANSFER_NONE || instruction.is_system_call ||
		    !instruction_stack_growth(binary, &instruction, &growth) ||
		    (stack_offset += growth) < 0 || stack_offset > INT32_MAX)
			break;
	}
	return best;
}

static void place_entry(struct plan *plan, struct planned_function *planned,
			const struct entry_place *place)
{
	if (!place->is_found) {
		planned->note = NO_SAFE_INSTRUCTION;
		return;
	}
	plan_site(plan, &place->instruction, SITE_RETURN_ADDRESS | SITE_ENTRY)->stack_offset =
		place->stack_offset;
	planned->entry_site = plan_site_number(plan, place->instruction.address);
}

/* Whether the instruction grows the stack. If so it is in no loop, or the stack would overflow. */
static bool builds_frame(struct binary *binary, const struct entry_place *place)
{
	int64_t growth;

	return place->is_found && place->instruction.transfer == TRANSFER_NONE &&
	       instruction_stack_growth(binary, &place->instruction, &growth) && growth > 0;
}

void plan_entry_alone(struct plan *plan, struct planned_function *planned)
{
	const struct function *function = planned->function;
	uint64_t label = function->address + function->size;
	struct entry_place place = find_entry_place(plan->binary, function->address, label);

	if (!builds_frame(plan->binary, &place)) {
		g_autoptr(GArray) instructions = array_new(struct instruction);

		instructions_decode(plan->binary, function, instructions);
		array_for_each(const struct instruction, jump, instructions) {
			if (instruction_is_direct_jump(jump) && jump->target >= function->address)
				label = MIN(label, jump->target);
		}
		place = find_entry_place(plan->binary, function->address, label);
	}
	place_entry(plan, planned, &place);
}

static bool is_part_of(const struct function *part, const struct function *whole)
{
	return part == whole || (part->is_cold_part && g_str_has_prefix(part->name, whole->name) &&
				 part->name[strlen(whole->name)] == '.');
}

/* The address of the pointer that a PLT stub at the target jumps through, or else 0. */
static uint64_t pointer_behind(struct binary *binary, uint64_t target)
{
	const struct function *stub = binary_function_at(binary, target);
	struct instruction instruction;

	while (stub && stub->is_plt_stub && function_covers(stub, target) &&
	       instruction_decode(binary, target, &instruction)) {
		if (instruction.transfer == TRANSFER_INDIRECT_JUMP)
			return instruction.data;
		target += instruction.length;
	}
	return 0;
}

static void describe_jump(struct binary *binary, struct probe_site *site,
			  const struct instruction *jump, bool may_loop)
{
	uint64_t pointer = pointer_behind(binary, jump->target);

	site->flags |= SITE_TAIL_JUMP | (may_loop ? SITE_LOOP_JUMP : 0) |
		       (pointer ? SITE_JUMP_THROUGH_STUB : 0);
	site->jump_distance = jump->address - site->address;
	site->target_distance = (pointer ?: jump->target) - site->address;
}

/* At a jump to a function's first byte, the stack and the return address are as at an entry. */
static bool watch(struct plan *plan, const struct instruction *first,
		  const struct instruction *jump, const struct function *loop)
{
	const struct instruction *place = jump->probe_cost == PROBE_NEVER ? NULL : jump;
	struct probe_operand operand;
	int64_t growth = 0;

	if (!jump->target)
		place = plan_operand_place(plan, first, jump, &operand);
	if (!place || (place != jump &&
		       (!instruction_stack_growth(plan->binary, place, &growth) || growth != 0)))
		return false;
	describe_jump(plan->binary, plan_site(plan, place, SITE_RETURN_ADDRESS), jump, loop);
	if (!jump->target)
		plan_site(plan, place, SITE_OPERAND)->operand = operand;

	const struct watched_jump watched = {plan_site_number(plan, place->address), jump->address,
					     jump->target, loop};
	g_array_append_val(plan->jumps, watched);
	return true;
}

static const struct instruction *block_start(const struct cfg *cfg, const struct edge *edge)
{
	return cfg_instruction(cfg, cfg_block(cfg, edge->from_block)->first_instruction);
}

static bool watch_loops(struct plan *plan, const struct cfg *cfg)
{
	array_for_each(const struct edge, edge, cfg->edges) {
		if (edge->to == cfg->function->address &&
		    cfg_block(cfg, edge->from_block)->is_reached &&
		    !watch(plan, block_start(cfg, edge), cfg_instruction_at(cfg, edge->from),
			   cfg->function))
			return false;
	}
	return true;
}

void plan_entry_and_jumps(struct plan *plan, struct planned_function *planned,
			  const struct cfg *cfg)
{
	const struct entry_place place =
		find_entry_place(plan->binary, cfg->function->address,
				 cfg->blocks->len ? cfg_block(cfg, 0)->end : 0);

	if (watch_loops(plan, cfg))
		place_entry(plan, planned, &place);
	else
		planned->note = UNSEEN_LOOP;
}

static void watch_direct_jump(struct plan *plan, const struct cfg *cfg, const struct edge *edge,
			      bool only_to_planned)
{
	const struct function *callee = binary_function_at(plan->binary, edge->to);

	if (!callee || callee->address != edge->to || callee->is_cold_part ||
	    (only_to_planned && !plan_function_at(plan, edge->to) &&
	     !plan_function_behind(plan, callee)))
		return;
	plan->misses_jumps |=
		!watch(plan, block_start(cfg, edge), cfg_instruction_at(cfg, edge->from),
		       is_part_of(cfg->function, callee) ? callee : NULL);
}

void plan_tail_jumps(struct plan *plan, const struct cfg *cfg, bool only_to_planned)
{
	array_for_each(const struct block, block, cfg->blocks) {
		const struct instruction *last = cfg_last_instruction(cfg, block);

		if (!block->is_reached)
			continue;
		for_each_edge_of(i, block) {
			if (cfg_edge(cfg, i)->kind == EDGE_TAKEN &&
			    cfg_edge(cfg, i)->to_block == NO_BLOCK)
				watch_direct_jump(plan, cfg, cfg_edge(cfg, i), only_to_planned);
		}
		if (!only_to_planned && last->transfer == TRANSFER_INDIRECT_JUMP &&
		    block->edge_count == 0 && !binary_is_inside_frame(plan->binary, last->address))
			plan->misses_jumps |= !watch(
				plan, cfg_instruction(cfg, block->first_instruction), last, NULL);
	}
}
