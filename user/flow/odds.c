#include "flow/odds.h"

#include "flow/activity.h"

/* Relative weights of the ways out of a block. Compilers make the likely one fall through. */
#define FALL_THROUGH_WEIGHT 1.0
#define TAKEN_WEIGHT 0.7
#define LOOP_WEIGHT 1.5

/* An edge's weight is multiplied by one of these if it leads to such a call. */
#define CALLEE_NEVER_RAN 0.001
#define CALLEE_RAN_ELSEWHERE 0.02
#define CALLEE_UNSEEN 0.2

struct search_step {
	uint32_t block, next_edge;
};

/* A depth-first search that fills the order from its end, which gives reverse postorder. */
static void order_from(const struct cfg *cfg, uint32_t root, struct block_order *order,
		       uint32_t *unfilled, struct search_step *stack)
{
	size_t depth = 0;

	order->ranks[root] = 0;
	stack[depth++] = (struct search_step){root, 0};
	while (depth > 0) {
		struct search_step *step = &stack[depth - 1];
		const struct block *block = cfg_block(cfg, step->block);

		if (step->next_edge == block->edge_count) {
			order->ranks[step->block] = --*unfilled;
			order->blocks[*unfilled] = step->block;
			depth--;
			continue;
		}

		uint32_t next = cfg_edge(cfg, block->first_edge + step->next_edge++)->to_block;
		if (next != NO_BLOCK && order->ranks[next] == NO_BLOCK) {
			order->ranks[next] = 0;
			stack[depth++] = (struct search_step){next, 0};
		}
	}
}

struct block_order *block_order_new(const struct cfg *cfg)
{
	uint32_t count = cfg->blocks->len, unfilled = count;
	struct block_order *order = g_new(struct block_order, 1);
	g_autofree struct search_step *stack = g_new(struct search_step, count);

	*order = (struct block_order){g_new0(uint32_t, count), g_new(uint32_t, count)};
	for (uint32_t i = 0; i < count; i++)
		order->ranks[i] = NO_BLOCK;
	for (uint32_t i = 0; i < count; i++) {
		if (order->ranks[i] == NO_BLOCK)
			order_from(cfg, i, order, &unfilled, stack);
	}
	return order;
}

void block_order_free(struct block_order *order)
{
	g_free(order->blocks);
	g_free(order->ranks);
	g_free(order);
}

/* How plausible it is, from 0 to 1, that a call to `target` ran though no sample saw it. */
static double fit_of_call(const struct flow *flow, uint64_t target)
{
	const struct function *callee = binary_function_at(flow->binary, target);

	if (!callee)
		return 1;

	bool ran = flow_source_of(flow, callee) != FLOW_UNSEEN;
	if (flow_trusts_probe(flow, callee))
		return ran ? CALLEE_RAN_ELSEWHERE : CALLEE_NEVER_RAN;
	if (ran)
		return 1;
	return callee->is_cold_part ? CALLEE_NEVER_RAN : CALLEE_UNSEEN;
}

static double fit_of_instructions(const struct flow *flow, const struct cfg *cfg,
				  const struct block *block)
{
	double fit = 1;

	for (uint32_t i = 0; i < block->instruction_count; i++) {
		const struct instruction *instruction =
			cfg_instruction(cfg, block->first_instruction + i);

		if (instruction->transfer == TRANSFER_TRAP)
			return CALLEE_NEVER_RAN;
		if (instruction->transfer == TRANSFER_CALL) {
			double call = fit_of_call(flow, instruction->target);

			fit = MIN(fit, call);
		}
	}
	return fit;
}

static double fit_of_edge(const struct flow *flow, const struct block_order *order,
			  const double *fits, const struct edge *edge)
{
	if (edge->to_block == NO_BLOCK)
		return fit_of_call(flow, edge->to);
	return closes_loop(order, edge) ? 1 : fits[edge->to_block];
}

static double weight_of_edge(const struct block_order *order, const struct edge *edge)
{
	if (closes_loop(order, edge))
		return LOOP_WEIGHT;
	return edge->kind == EDGE_FALL_THROUGH ? FALL_THROUGH_WEIGHT : TAKEN_WEIGHT;
}

double *odds_of_edges(const struct flow *flow, const struct function_flow *counts,
		      const struct block_order *order)
{
	const struct cfg *cfg = counts->cfg;
	double *odds = g_new0(double, cfg->edges->len);
	/* An unseen block is no more plausible than the best of its successors. */
	g_autofree double *fits = g_new0(double, cfg->blocks->len);

	for (uint32_t rank = cfg->blocks->len; rank-- > 0;) {
		uint32_t index = order->blocks[rank];
		const struct block *block = cfg_block(cfg, index);
		double best = block->edge_count ? 0 : 1, total = 0;

		for_each_edge_of(i, block) {
			double fit = fit_of_edge(flow, order, fits, cfg_edge(cfg, i));

			best = MAX(best, fit);
			odds[i] = fit * weight_of_edge(order, cfg_edge(cfg, i));
			total += odds[i];
		}
		for_each_edge_of(i, block)
			odds[i] /= total;

		double own = fit_of_instructions(flow, cfg, block);
		fits[index] = counts->block_counts[index] ? 1 : MIN(best, own);
	}
	return odds;
}
