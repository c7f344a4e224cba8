/*
 * A trace starts and ends anywhere, so the solver first extends what was seen to whole calls. Then
 * the edges that no sample took get the little that may be expected of them.
 */
#include "flow/infer.h"

#include <math.h>

#include "base/circulation.h"
#include "flow/activity.h"
#include "flow/odds.h"

/*
 * These are the costs of one execution in the minimum-cost flow. An unlikely edge costs more, by
 * the logarithm of how much less likely it is than the best one.
 */
#define COST_OF_UNSEEN_EDGE 2
#define COST_OF_SIDE_ENTRY 1000
#define COST_OF_ENDLESS_LOOP 10000
#define COST_OF_LOSING_SAMPLES 1000000
#define COST_OF_DENYING_PROBE 1000000000000

/* When edges are compared, the static probabilities count as this share of one branch record. */
#define WEIGHT_OF_ODDS 0.5
/*
 * An unseen edge out of a block that ran is expected to have this many records, times its static
 * probability. Instrumentation on LLVM shows that this does not depend on how often the block was
 * seen.
 */
#define UNSEEN_RECORDS 0.15
/* An unseen edge or call probably ran if this many records are expected of it. */
#define LIKELY_RECORDS 0.003
#define LOWEST_FLOOR 4

struct inference {
	const struct flow *flow;
	struct function_flow *counts;
	const struct cfg *cfg;
	const struct block_order *order;
	const double *odds;
	uint64_t record; /* The executions that a branch record stands for. */
};

/* A trace can start inside a block, and a probe can count a call in one that no trace reached. */
static void count_known_blocks(struct function_flow *counts)
{
	const struct cfg *cfg = counts->cfg;
	uint64_t site = 0, total = 0;

	for (uint32_t i = 0; i < cfg->blocks->len; i++) {
		const struct block *block = cfg_block(cfg, i);
		uint32_t last = block->first_instruction + block->instruction_count - 1;

		counts->block_counts[i] =
			MAX(counts->block_counts[i], counts->instruction_counts[last]);
	}
	array_for_each(struct flow_call, call, counts->calls) {
		uint32_t block = cfg_block_at(cfg, call->site);

		total = saturating_add(call->site == site ? total : 0, call->count);
		site = call->site;
		if (block != NO_BLOCK)
			counts->block_counts[block] = MAX(counts->block_counts[block], total);
	}
}

/* Adds an arc that carries at least what was seen. Each further execution costs `cost`. */
static uint32_t add_arc(struct circulation *graph, uint32_t from, uint32_t to, uint64_t seen,
			int64_t cost)
{
	uint32_t arc = circulation_add_arc(graph, from, to);

	if (seen)
		circulation_observe(graph, arc,
				    (struct observation){seen, UNBOUNDED, COST_OF_LOSING_SAMPLES});
	if (cost)
		circulation_observe(graph, arc, (struct observation){0, seen, cost});
	return arc;
}

/* How likely an edge is to get more flow, compared with the other edges out of its block. */
static double likelihood_of(const struct inference *inference, uint32_t edge)
{
	return inference->counts->edges[edge].count +
	       WEIGHT_OF_ODDS * inference->record * inference->odds[edge];
}

static void add_ways_out(const struct inference *inference, struct circulation *graph,
			 uint32_t index)
{
	const struct block *block = cfg_block(inference->cfg, index);
	double best = 0;

	for_each_edge_of(i, block)
		best = MAX(best, likelihood_of(inference, i));
	for_each_edge_of(i, block) {
		const struct edge *edge = cfg_edge(inference->cfg, i);
		uint64_t seen = inference->counts->edges[i].count;
		uint32_t to = edge->to_block == NO_BLOCK
				      ? 2 * inference->cfg->blocks->len
				      : 2 * edge->to_block + closes_loop(inference->order, edge);

		add_arc(graph, 2 * index + 1, to, seen,
			ceil(log2(best / likelihood_of(inference, i))) +
				(seen ? 0 : COST_OF_UNSEEN_EDGE));
	}
}

/*
 * A compiler's cold part of a function jumps back into its middle, and is entered in the middle
 * itself. So entering there is free for both.
 */
static int64_t cost_of_side_entry(const struct function_flow *counts)
{
	array_for_each(const struct flow_call, call, counts->calls) {
		if (call->callee && call->callee->is_cold_part)
			return 0;
	}
	return counts->function->is_cold_part ? 0 : COST_OF_SIDE_ENTRY;
}

/*
 * Builds the flow network. Arc N is edge N, and after those comes an arc for each block, from node
 * 2N to node 2N + 1. A loop's back edge joins after its header's arc, so that going round the loop
 * is not mistaken for entering it.
 */
static struct circulation *build_graph(const struct inference *inference)
{
	const struct function_flow *counts = inference->counts;
	uint32_t blocks = inference->cfg->blocks->len, outside = 2 * blocks;
	struct circulation *graph = circulation_new(outside + 1);
	int64_t side_entry_cost = cost_of_side_entry(counts);
	g_autofree uint64_t *rounds = g_new0(uint64_t, blocks);
	g_autofree bool *loops = g_new0(bool, blocks);

	for (uint32_t i = 0; i < blocks; i++)
		add_ways_out(inference, graph, i);
	for (uint32_t i = 0; i < inference->cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(inference->cfg, i);

		if (closes_loop(inference->order, edge)) {
			rounds[edge->to_block] =
				saturating_add(rounds[edge->to_block], counts->edges[i].count);
			loops[edge->from_block] = true;
		}
	}
	for (uint32_t i = 0; i < blocks; i++)
		add_arc(graph, 2 * i, 2 * i + 1,
			MAX(saturating_subtract(counts->block_counts[i], rounds[i]),
			    MIN(rounds[i], inference->record)),
			0);

	uint32_t entry = add_arc(graph, outside, 0,
				 MAX(counts->entries, !counts->function->is_cold_part), 0);
	if (counts->entries && flow_trusts_probe(inference->flow, counts->function))
		circulation_observe(
			graph, entry,
			(struct observation){0, counts->entries, COST_OF_DENYING_PROBE});
	for (uint32_t i = 0; i < blocks; i++) {
		const struct block *block = cfg_block(inference->cfg, i);

		if (i > 0 && (block->is_entry || block->is_landing_pad || !block->is_reached))
			add_arc(graph, outside, 2 * i, 0, side_entry_cost);
		if (!block->edge_count || loops[i])
			add_arc(graph, 2 * i + 1, outside, 0, loops[i] ? COST_OF_ENDLESS_LOOP : 0);
	}
	return graph;
}

static void raise_to(uint64_t *count, uint64_t least)
{
	*count = MAX(*count, least);
}

static void conserve_flow(const struct inference *inference)
{
	struct function_flow *counts = inference->counts;
	uint32_t edges = inference->cfg->edges->len, blocks = inference->cfg->blocks->len;
	owned(circulation) graph = build_graph(inference);

	circulation_solve(graph);
	for (uint32_t i = 0; i < blocks; i++) {
		uint64_t leaving = 0;

		for_each_edge_of(edge, cfg_block(inference->cfg, i)) {
			raise_to(&counts->edges[edge].count, circulation_flow(graph, edge));
			leaving = saturating_add(leaving, circulation_flow(graph, edge));
		}
		raise_to(&counts->block_counts[i],
			 MAX(leaving, circulation_flow(graph, edges + i)));
	}
	if (!counts->entries && !counts->function->is_cold_part)
		counts->entries = circulation_flow(graph, edges + blocks);
}

/*
 * Gives a small count to the unseen edges. One that is expected to run less than `least` times
 * stays at zero, unless the flow would otherwise end there.
 */
static void guess_unseen_edges(const struct inference *inference, double least)
{
	struct function_flow *counts = inference->counts;
	g_autofree uint64_t *guessed = g_new0(uint64_t, inference->cfg->blocks->len);

	for (uint32_t rank = 0; rank < inference->cfg->blocks->len; rank++) {
		uint32_t index = inference->order->blocks[rank];
		const struct block *block = cfg_block(inference->cfg, index);
		uint64_t known = counts->block_counts[index];
		double supply =
			known ? UNSEEN_RECORDS * MIN(known, inference->record) : guessed[index];

		raise_to(&counts->block_counts[index], guessed[index]);
		for_each_edge_of(i, block) {
			uint32_t to = cfg_edge(inference->cfg, i)->to_block;
			double expected = supply * inference->odds[i];
			bool leads_on = !known && inference->odds[i] * block->edge_count >= 1;

			if (counts->edges[i].count || !supply || (expected < least && !leads_on))
				continue;
			counts->edges[i].count = MAX(saturating_round(expected), 1);
			if (to != NO_BLOCK)
				guessed[to] = saturating_add(guessed[to], counts->edges[i].count);
		}
	}
}

static int compare_calls(const void *a, const void *b)
{
	const struct flow_call *first = a, *second = b;

	return compare_numbers(first->site, second->site)
		       ?: compare_numbers(first->target, second->target);
}

/* A jump to another function is a call as well as an edge. */
static void add_departures(const struct flow *flow, const struct function_flow *counts,
			   GArray *departures)
{
	for (uint32_t i = 0; i < counts->cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(counts->cfg, i);
		if (edge->to_block != NO_BLOCK || edge->kind != EDGE_TAKEN ||
		    !counts->edges[i].count)
			continue;

		struct flow_call call = {edge->from, location_make(flow->module->number, edge->to),
					 binary_function_at(flow->binary, edge->to),
					 counts->edges[i].count, 0};
		if (call.callee && flow_source_of(flow, call.callee) != FLOW_UNSEEN &&
		    !g_array_binary_search(counts->calls, &call, compare_calls, NULL))
			g_array_append_val(departures, call);
	}
}

static void add_likely_calls(const struct inference *inference, uint32_t index, GArray *likely)
{
	const struct flow *flow = inference->flow;
	const struct block *block = cfg_block(inference->cfg, index);
	uint64_t count = MIN(inference->counts->block_counts[index],
			     ceil(WEIGHT_OF_ODDS * inference->record));

	if (count < LIKELY_RECORDS * inference->record)
		return;
	for (uint32_t i = 0; i < block->instruction_count; i++) {
		const struct instruction *instruction =
			cfg_instruction(inference->cfg, block->first_instruction + i);
		if (instruction->transfer != TRANSFER_CALL)
			continue;

		struct flow_call call = {instruction->address,
					 location_make(flow->module->number, instruction->target),
					 binary_function_at(flow->binary, instruction->target),
					 count, 0};
		if (call.callee && call.callee->address == instruction->target &&
		    !flow_trusts_probe(flow, call.callee) &&
		    !g_array_binary_search(inference->counts->calls, &call, compare_calls, NULL))
			g_array_append_val(likely, call);
	}
}

/* A probe sees every call, so it can show a function that ran less often than a record says. */
static uint64_t record_in(const struct flow *flow, const struct function_flow *counts)
{
	uint64_t record = MAX(flow->record_count, 1);

	return counts->entries && flow_activity(flow, counts->function)->counted
		       ? MIN(counts->entries, record)
		       : record;
}

void function_flow_infer(const struct flow *flow, struct function_flow *counts,
			 enum unseen_edges unseen)
{
	const struct cfg *cfg = counts->cfg;

	if (counts->source == FLOW_EXACT || counts->source == FLOW_UNSEEN || !cfg->blocks->len)
		return;
	count_known_blocks(counts);

	owned(block_order) order = block_order_new(cfg);
	g_autofree double *odds = odds_of_edges(flow, counts, order);
	struct inference inference = {flow, counts, cfg, order, odds, record_in(flow, counts)};
	g_autoptr(GArray) likely = array_new(struct flow_call);

	conserve_flow(&inference);
	if (flow->sufficiency.verdict == VERDICT_TOO_SHORT)
		guess_unseen_edges(&inference, 0);
	else if (unseen == UNSEEN_IF_LIKELY)
		guess_unseen_edges(&inference, LIKELY_RECORDS * inference.record);
	for (uint32_t i = 0; i < cfg->blocks->len; i++)
		add_likely_calls(&inference, i, likely);
	add_departures(flow, counts, likely);
	g_array_append_vals(counts->calls, likely->data, likely->len);
	g_array_sort(counts->calls, compare_calls);
}

uint64_t flow_floor(const struct flow *flow)
{
	return flow->sufficiency.verdict == VERDICT_TOO_SHORT
		       ? MAX(flow->record_count / FLOORS_IN_A_RECORD, LOWEST_FLOOR)
		       : 0;
}

void function_flow_raise_to_floor(const struct flow *flow, struct function_flow *counts)
{
	const struct cfg *cfg = counts->cfg;
	uint64_t least = flow_floor(flow);

	if (!least || flow_has_exact_blocks(flow, counts->function) || !cfg->blocks->len)
		return;
	count_known_blocks(counts);

	owned(block_order) order = block_order_new(cfg);
	g_autofree double *odds = odds_of_edges(flow, counts, order);

	for (uint32_t i = 0; i < cfg->edges->len; i++)
		raise_to(&counts->edges[i].count, least);
	conserve_flow(&(struct inference){flow, counts, cfg, order, odds, record_in(flow, counts)});
	for (uint32_t index = 0; index < cfg->blocks->len; index++) {
		const struct block *block = cfg_block(cfg, index);

		raise_to(&counts->block_counts[index], least);
		for (uint32_t i = 0; i < block->instruction_count; i++)
			counts->instruction_counts[block->first_instruction + i] =
				counts->block_counts[index];
	}
}
