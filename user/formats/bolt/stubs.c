#include "formats/bolt/stubs.h"

#include "formats/bolt/input.h"

bool bolt_may_have_stubs(const struct binary *binary)
{
	return binary_machine(binary)->find_veneer && bolt_has_rewritten(binary);
}

/*
 * The part that a stub leads into, or NULL if the instruction is no stub. BOLT removes the
 * program's own blocks that only jump, unless the jump is a tail call.
 */
static const struct function *part_behind(struct binary *binary, const struct cfg *cfg,
					  const struct instruction *stub)
{
	const struct function *part =
		stub->transfer == TRANSFER_JUMP ? binary_function_at(binary, stub->target) : NULL;

	return part && part != cfg->function &&
			       (part->is_cold_part || stub->target != part->address)
		       ? part
		       : NULL;
}

void bolt_fold_stubs(const struct flow *flow, struct function_flow *counts)
{
	const struct cfg *cfg = counts->cfg;

	for (uint32_t i = 0; i < cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(cfg, i);
		const struct instruction *stub =
			edge->kind == EDGE_TAKEN ? cfg_instruction_at(cfg, edge->to) : NULL;
		const struct function *part =
			stub ? part_behind(flow_binary(flow), cfg, stub) : NULL;
		struct flow_edge *taken = &counts->edges[i];

		if (!part)
			continue;

		const struct flow_call folded = {
			edge->from, location_make(flow_module(flow)->number, stub->target), part,
			taken->count, taken->mispredicted};
		struct flow_call *onward = array_find(counts->calls, stub->address);
		bool is_run_into = stub > cfg_instruction(cfg, 0) && instruction_runs_on(stub - 1);

		g_array_append_val(counts->stray_jumps, folded);
		if (onward)
			onward->count =
				is_run_into ? saturating_subtract(onward->count, taken->count) : 0;
		*taken = (struct flow_edge){0};
	}
}
