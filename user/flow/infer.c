/*
 * Two passes over the graph. The first leads flow from the entry to each block that is known to
 * have run. The second leads it on to the exits and, if asked, gives a trickle to the unseen edges
 * that probably ran too.
 */
#include "flow/infer.h"

#include "flow/activity.h"
#include "flow/odds.h"

/* An edge is taken to have run if the chance of that is at least this. */
#define LEAST_CHANCE 0.02
/* The chance that a block which ran ever took the likeliest of several ways out. */
#define CHANCE_OF_LIKELIEST 0.8
/* This many records of a branch, all going another way, halve the chance of an edge. */
#define HALVING_RECORDS 3
/* Beside samples, the odds count as this share of one record. */
#define WEIGHT_OF_ODDS 0.5

/* A call is taken to have been made if the chance that its block ran is at least this. */
#define CHANCE_OF_CALL 0.3

#define NO_EDGE UINT32_MAX

struct node {
	double count, inflow, outflow;
	double chance;	    /* That it ever ran. */
	double best_supply; /* What the likeliest edge that leads forward to it would bring, */
	uint32_t best_edge; /* and that edge. */
	bool is_reached;    /* One such edge has flow. */
};

struct inference {
	struct function_flow *counts;
	const struct cfg *cfg;
	const struct block_order *order;
	struct node *nodes;
	double *flows; /* For each edge, as are the odds. */
	const double *odds;
	double record; /* The executions that a branch record stands for. */
	enum unseen_edges unseen;
};

static void add_flow(const struct inference *inference, uint32_t index, double amount)
{
	const struct edge *edge = cfg_edge(inference->cfg, index);

	if (amount <= 0)
		return;
	inference->flows[index] += amount;
	inference->nodes[edge->from_block].outflow += amount;
	if (edge->to_block != NO_BLOCK) {
		inference->nodes[edge->to_block].inflow += amount;
		inference->nodes[edge->to_block].is_reached |= !closes_loop(inference->order, edge);
	}
}

/* The block that an edge leads forward to, or NULL. */
static struct node *node_ahead(const struct inference *inference, uint32_t index)
{
	const struct edge *edge = cfg_edge(inference->cfg, index);

	return edge->to_block == NO_BLOCK || closes_loop(inference->order, edge)
		       ? NULL
		       : &inference->nodes[edge->to_block];
}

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

static void take_measurements(const struct inference *inference)
{
	const struct function_flow *counts = inference->counts;

	for (uint32_t i = 0; i < inference->cfg->blocks->len; i++)
		inference->nodes[i] =
			(struct node){.count = counts->block_counts[i], .best_edge = NO_EDGE};
	for (uint32_t i = 0; i < inference->cfg->edges->len; i++)
		add_flow(inference, i, counts->edges[i].count);
	inference->nodes[0].inflow += MAX(counts->entries, 1);
}

/* An edge's claim on more flow, to be compared with those of the other ways out of its block. */
static double claim_of(const struct inference *inference, uint32_t index)
{
	return inference->counts->edges[index].count +
	       WEIGHT_OF_ODDS * inference->record * inference->odds[index];
}

static void find_likeliest_paths(const struct inference *inference)
{
	for (uint32_t rank = 0; rank < inference->cfg->blocks->len; rank++) {
		uint32_t index = inference->order->blocks[rank];
		const struct node *node = &inference->nodes[index];
		double supply = MAX(MAX(node->count, node->inflow), node->best_supply);
		double claims = node->outflow + WEIGHT_OF_ODDS * inference->record;

		for_each_edge_of(i, cfg_block(inference->cfg, index)) {
			struct node *next = node_ahead(inference, i);
			double share = supply * claim_of(inference, i) / claims;

			if (next && share > next->best_supply) {
				next->best_supply = share;
				next->best_edge = i;
			}
		}
	}
}

static void reach_known_blocks(const struct inference *inference)
{
	double most = MIN(inference->record, inference->counts->entries ?: inference->record);

	find_likeliest_paths(inference);
	for (uint32_t rank = inference->cfg->blocks->len; rank-- > 0;) {
		const struct node *node = &inference->nodes[inference->order->blocks[rank]];
		double count = MAX(node->count, node->outflow);

		if (!node->is_reached && node->best_edge != NO_EDGE)
			add_flow(inference, node->best_edge, MIN(count, most));
	}
}

/* Sets the chance of each way out of a block that ran: 0 for those that are to stay cold. */
static void weigh_ways_out(const struct inference *inference, uint32_t index, double *chances)
{
	const struct block *block = cfg_block(inference->cfg, index);
	const struct node *node = &inference->nodes[index];
	double sampled = 0, best = 0;
	bool leads_on = false;

	for_each_edge_of(i, block) {
		sampled += inference->counts->edges[i].count;
		best = MAX(best, inference->odds[i]);
		leads_on |= inference->flows[i] > 0 &&
			    !closes_loop(inference->order, cfg_edge(inference->cfg, i));
	}

	double likeliest = node->chance;
	if (block->edge_count > 1)
		likeliest *=
			CHANCE_OF_LIKELIEST / (1 + sampled / inference->record / HALVING_RECORDS);
	for_each_edge_of(i, block) {
		double chance = inference->flows[i] > 0 ? 1 : likeliest * inference->odds[i] / best;
		bool is_wanted = inference->flows[i] > 0 ||
				 (inference->unseen == UNSEEN_IF_LIKELY && chance >= LEAST_CHANCE);
		bool is_needed = !leads_on && inference->odds[i] == best;

		leads_on |=
			is_needed && !closes_loop(inference->order, cfg_edge(inference->cfg, i));
		chances[i] = is_wanted || is_needed ? MAX(chance, G_MINFLOAT) : 0;
	}
}

/* All that has not left the block moves on, since what goes round a loop comes out of it too. */
static void lead_flow_on(const struct inference *inference, uint32_t index, const double *chances)
{
	const struct block *block = cfg_block(inference->cfg, index);
	const struct node *node = &inference->nodes[index];
	double surplus = MAX(node->count - node->outflow, 0), claims = 0, onward_claims = 0;
	double trickle = WEIGHT_OF_ODDS * MIN(node->count, inference->record);

	for_each_edge_of(i, block) {
		double claim = chances[i] > 0 ? claim_of(inference, i) : 0;

		claims += claim;
		if (!closes_loop(inference->order, cfg_edge(inference->cfg, i)))
			onward_claims += claim;
	}
	for_each_edge_of(i, block) {
		bool is_onward = !closes_loop(inference->order, cfg_edge(inference->cfg, i));
		struct node *next = node_ahead(inference, i);
		if (chances[i] <= 0)
			continue;

		double amount =
			surplus * claim_of(inference, i) / (is_onward ? onward_claims : claims);
		if (inference->flows[i] <= 0)
			amount = MAX(MAX(amount, trickle * inference->odds[i]), G_MINFLOAT);
		add_flow(inference, i, amount);
		if (next)
			next->chance += chances[i];
	}
}

static void reach_exits(const struct inference *inference)
{
	g_autofree double *chances = g_new0(double, inference->cfg->edges->len);

	for (uint32_t rank = 0; rank < inference->cfg->blocks->len; rank++) {
		uint32_t index = inference->order->blocks[rank];
		struct node *node = &inference->nodes[index];

		node->chance = index == 0 || node->count > 0 ? 1 : MIN(node->chance, 1);
		node->count = MAX(node->count, MAX(node->inflow, node->outflow));
		if (node->count <= 0)
			continue;
		weigh_ways_out(inference, index, chances);
		lead_flow_on(inference, index, chances);
	}
}

static void raise_count(uint64_t *count, double inferred)
{
	if (inferred > 0)
		*count = MAX(*count, MAX(flow_round(inferred), 1));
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

static void add_likely_calls(const struct flow *flow, const struct inference *inference,
			     uint32_t index, GArray *likely)
{
	const struct block *block = cfg_block(inference->cfg, index);
	const struct node *node = &inference->nodes[index];

	for (uint32_t i = 0;
	     node->count > 0 && node->chance >= CHANCE_OF_CALL && i < block->instruction_count;
	     i++) {
		const struct instruction *instruction =
			cfg_instruction(inference->cfg, block->first_instruction + i);
		if (instruction->transfer != TRANSFER_CALL)
			continue;

		struct flow_call call = {instruction->address,
					 location_make(flow->module->number, instruction->target),
					 binary_function_at(flow->binary, instruction->target), 0,
					 0};
		raise_count(&call.count, MIN(node->count, WEIGHT_OF_ODDS * inference->record));
		if (call.callee && call.callee->address == instruction->target &&
		    !flow_trusts_probe(flow, call.callee) &&
		    !g_array_binary_search(inference->counts->calls, &call, compare_calls, NULL))
			g_array_append_val(likely, call);
	}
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
	g_autofree double *flows = g_new0(double, cfg->edges->len);
	g_autofree struct node *nodes = g_new0(struct node, cfg->blocks->len);
	struct inference inference = {
		counts, cfg, order, nodes, flows, odds, MAX(flow->record_count, 1), unseen};

	take_measurements(&inference);
	reach_known_blocks(&inference);
	/* What the entry block sends on and no edge brings back has come from callers. */
	if (!counts->entries && !counts->function->is_cold_part)
		raise_count(&counts->entries, MAX(nodes[0].outflow - nodes[0].inflow, 1));
	reach_exits(&inference);
	for (uint32_t i = 0; i < cfg->blocks->len; i++)
		raise_count(&counts->block_counts[i], nodes[i].count);
	for (uint32_t i = 0; i < cfg->edges->len; i++)
		raise_count(&counts->edges[i].count, flows[i]);

	g_autoptr(GArray) likely = array_new(struct flow_call);
	for (uint32_t i = 0; i < cfg->blocks->len; i++)
		add_likely_calls(flow, &inference, i, likely);
	add_departures(flow, counts, likely);
	g_array_append_vals(counts->calls, likely->data, likely->len);
	g_array_sort(counts->calls, compare_calls);
}
