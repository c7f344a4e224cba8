/*
 * Chooses the probes for a function's edges. Flow conservation gives the counts of arcs without a
 * probe, as long as those form no cycle. So probes are left out one by one, costliest first, unless
 * that would close a cycle.
 */
#include "collect/plan/edges.h"

#include <math.h>

#include "binary/frames.h"
#include "binary/probe_limits.h"

/* Guesses at what a probe costs, relative to an emulated one outside any loop. */
#define STEPPED_COST 12
#define LOOP_FACTOR 4
#define DEEPEST_LOOP 5
#define COLD_FACTOR 0.01

struct option {
	double cost;
	uint32_t segment;
	const struct instruction *place;
	struct probe_operand operand;
	bool tells_operand;
};

struct chooser {
	struct plan *plan;
	struct network *network;
	uint32_t *parents; /* Of the nodes, as a union-find forest of the arcs without probes. */
	uint32_t *visits, visit;
	GArray *options;
};

static const struct segment *segment_at(const struct network *network, uint32_t index)
{
	return &g_array_index(network->segments, struct segment, index);
}

static uint32_t root_of(const struct chooser *chooser, uint32_t node)
{
	while (chooser->parents[node] != node)
		node = chooser->parents[node] = chooser->parents[chooser->parents[node]];
	return node;
}

/* Leaves arcs without a probe, unless that would close a cycle. They all touch node `centre`. */
static bool leave_open(struct chooser *chooser, const struct arc *arcs, uint32_t count,
		       uint32_t centre)
{
	chooser->visits[root_of(chooser, centre)] = ++chooser->visit;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t root =
			root_of(chooser, arcs[i].from == centre ? arcs[i].to : arcs[i].from);

		if (chooser->visits[root] == chooser->visit)
			return false;
		chooser->visits[root] = chooser->visit;
	}
	for (uint32_t i = 0; i < count; i++)
		chooser->parents[root_of(chooser, arcs[i].from)] = root_of(chooser, arcs[i].to);
	return true;
}

/* How many of a segment's arcs the probe measures: the one through it, or all. */
static uint32_t arcs_measured(const struct segment *segment, const struct instruction *place,
			      bool tells_operand)
{
	bool tells_way_out = place->transfer == TRANSFER_CONDITIONAL ||
			     (tells_operand && segment->last->transfer == TRANSFER_INDIRECT_JUMP);

	return tells_way_out ? segment->arc_count : 1;
}

const struct instruction *segment_probe(const struct plan *plan, const struct segment *segment,
					uint32_t *measured)
{
	for (const struct instruction *place = segment->last; place >= segment->first; place--) {
		uint32_t site = plan_site_number(plan, place->address);

		if (site == NO_SITE)
			continue;
		*measured = arcs_measured(
			segment, place,
			g_array_index(plan->sites, struct probe_site, site).flags & SITE_OPERAND);
		return place;
	}
	*measured = 0;
	return NULL;
}

static const struct instruction *cheapest_place(const struct segment *segment)
{
	const struct instruction *best = segment->last;

	for (const struct instruction *place = segment->first; place < segment->last; place++) {
		if (place->probe_cost < best->probe_cost)
			best = place;
	}
	return best->probe_cost == PROBE_NEVER ? NULL : best;
}

/* For each segment, its loop depth minus that of the one before. Each backward jump is a loop. */
static int *loop_steps(const struct network *network)
{
	int *steps = g_new0(int, network->segments->len + 1);

	array_for_each(const struct arc, arc, network->arcs) {
		if (arc->to == OUTSIDE || arc->to > arc->from ||
		    segment_at(network, segment_of_node(arc->from))->is_cold)
			continue;
		steps[segment_of_node(arc->to)]++;
		steps[segment_of_node(arc->from) + 1]--;
	}
	return steps;
}

static uint32_t offer(struct chooser *chooser, struct option option, uint32_t measured)
{
	const struct segment *segment = segment_at(chooser->network, option.segment);
	uint32_t arcs =
		option.place ? arcs_measured(segment, option.place, option.tells_operand) : 0;

	if (arcs <= measured)
		return measured;
	option.cost *= (option.place->probe_cost == PROBE_STEPPED ? STEPPED_COST : 1) *
		       (option.tells_operand ? 2 : 1);
	g_array_append_val(chooser->options, option);
	return arcs;
}

/* Returns how many of the segment's arcs can be measured at all. */
static uint32_t offer_options(struct chooser *chooser, uint32_t index, double frequency)
{
	const struct segment *segment = segment_at(chooser->network, index);
	struct option option = {
		.cost = frequency, .segment = index, .place = cheapest_place(segment)};
	uint32_t measured;

	segment_probe(chooser->plan, segment, &measured);
	measured = offer(chooser, option, measured);
	if (segment->last->transfer != TRANSFER_INDIRECT_JUMP)
		return measured;
	option.place =
		plan_operand_place(chooser->plan, segment->first, segment->last, &option.operand);
	option.tells_operand = true;
	return offer(chooser, option, measured);
}

static bool leave_unmeasurable_open(struct chooser *chooser)
{
	const struct network *network = chooser->network;
	g_autofree int *steps = loop_steps(network);
	int depth = 0;

	for (uint32_t i = 0; i < network->segments->len; i++) {
		const struct segment *segment = segment_at(network, i);
		const struct arc *arcs = segment_arcs(network, segment);

		depth += steps[i];

		double frequency =
			segment->is_cold ? COLD_FACTOR : pow(LOOP_FACTOR, MIN(depth, DEEPEST_LOOP));
		uint32_t measurable = offer_options(chooser, i, frequency);
		if (!leave_open(chooser, arcs + measurable, segment->arc_count - measurable,
				arcs->to))
			return false;
	}
	array_for_each(const struct arc, arc, network->arcs) {
		if (arc->from == OUTSIDE && !leave_open(chooser, arc, 1, OUTSIDE))
			return false;
	}
	return true;
}

static int costliest_first(const void *a, const void *b)
{
	return compare_numbers(((const struct option *)b)->cost, ((const struct option *)a)->cost);
}

static void place_needed(struct chooser *chooser)
{
	g_array_sort(chooser->options, costliest_first);
	array_for_each(const struct option, option, chooser->options) {
		const struct segment *segment = segment_at(chooser->network, option->segment);
		const struct arc *arcs = segment_arcs(chooser->network, segment);
		uint32_t end = arcs_measured(segment, option->place, option->tells_operand), first;

		segment_probe(chooser->plan, segment, &first);
		/*
		 * For a jump table, the arc through the segment is decided later, by an option of
		 * its own.
		 */
		first = MAX(first, option->tells_operand);
		if (first >= end || leave_open(chooser, arcs + first, end - first, arcs->to))
			continue;

		struct probe_site *site = plan_site(chooser->plan, option->place,
						    option->tells_operand ? SITE_OPERAND : 0);
		if (option->tells_operand)
			site->operand = option->operand;
	}
}

/* Unless every callee has a probe, only the call itself can tell where it went. */
static void watch_indirect_calls(struct plan *plan, const struct network *network)
{
	array_for_each(const struct segment, segment, network->segments) {
		struct probe_operand operand;
		const struct instruction *place =
			segment->last->transfer == TRANSFER_INDIRECT_CALL
				? plan_operand_place(plan, segment->first, segment->last, &operand)
				: NULL;

		if (place)
			plan_site(plan, place, SITE_OPERAND)->operand = operand;
	}
}

static bool choose_probes(struct plan *plan, struct network *network)
{
	g_autofree uint32_t *parents = g_new(uint32_t, network_nodes(network));
	g_autofree uint32_t *visits = g_new0(uint32_t, network_nodes(network));
	g_autoptr(GArray) options = array_new(struct option);
	struct chooser chooser = {plan, network, parents, visits, 0, options};

	for (uint32_t node = 0; node < network_nodes(network); node++)
		parents[node] = node;
	if (!plan->has_all_functions)
		watch_indirect_calls(plan, network);
	if (!leave_unmeasurable_open(&chooser))
		return false;
	place_needed(&chooser);
	return true;
}

static void claim_part(struct plan *plan, uint64_t address, GPtrArray *graphs)
{
	const struct function *part = binary_function_at(plan->binary, address);

	if (part && part->is_cold_part && g_hash_table_add(plan->owned_parts, (void *)part))
		g_ptr_array_add(graphs, cfg_build_for_probes(plan->binary, part));
}

static GPtrArray *build_graphs(struct plan *plan, const struct function *function)
{
	GPtrArray *graphs = g_ptr_array_new_with_free_func((GDestroyNotify)cfg_free);

	g_ptr_array_add(graphs, cfg_build_for_probes(plan->binary, function));
	pointers_for_each(const struct cfg, cfg, graphs) {
		g_autoptr(GArray) pads = array_new(uint64_t);

		binary_landing_pads(plan->binary, cfg->function, pads);
		array_for_each(const uint64_t, pad, pads)
			claim_part(plan, *pad, graphs);
		array_for_each(const struct edge, edge, cfg->edges) {
			/* A jump to just past the end marks a case that cannot happen. */
			if (edge->to_block == NO_BLOCK &&
			    edge->to != cfg->function->address + cfg->function->size)
				claim_part(plan, edge->to, graphs);
		}
	}
	return graphs;
}

void plan_edges(struct plan *plan, struct planned_function *planned)
{
	g_autoptr(GPtrArray) graphs = build_graphs(plan, planned->function);
	g_autoptr(GPtrArray) parts = g_ptr_array_new();

	pointers_for_each(const struct cfg, cfg, graphs) {
		planned->note = planned->note ?: cfg->unproven;
		g_ptr_array_add(parts, (void *)cfg->function);
	}
	if (planned->note)
		return;

	owned(network) network = network_new(plan->binary, g_steal_pointer(&graphs));
	if (choose_probes(plan, network))
		planned->parts = g_steal_pointer(&parts);
	else
		planned->note = "no safe probe can tell some of its paths apart";
}
