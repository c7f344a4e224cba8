#include "formats/ctxprof/ir_fit.h"

#include "base/circulation.h"

/* The flow solver's cost for each execution by which it departs from each kind of evidence. */
#define WEIGHT_OF_ENTRIES 100000000
#define WEIGHT_OF_CALL 20000
#define WEIGHT_OF_BRANCH 3000
#define WEIGHT_OF_SUM 600
#define WEIGHT_OF_MOST 400
#define WEIGHT_OF_BOUND 500
#define WEIGHT_OF_ABSENCE 300
#define WEIGHT_OF_ODDS 1
#define WEIGHT_OF_RARITY 20
/* The cost of assuming that a call did not return. */
#define WEIGHT_OF_EXACT_NO_RETURN 15000
#define WEIGHT_OF_SAMPLED_NO_RETURN 1000000

/* Branches without evidence get even odds. Each round does that for one more level of nesting. */
#define EVENING_ROUNDS 4

struct evidence {
	uint32_t block;
	struct observation observation;
};

static void observe(const struct body *body, uint32_t block, uint64_t low, uint64_t high,
		    int64_t weight)
{
	g_array_append_vals(body->evidence, &(struct evidence){block, {low, high, weight}}, 1);
}

static void observe_count(const struct body *body, uint32_t block, double count, int64_t weight)
{
	observe(body, block, round_count(count), round_count(count), weight);
}

/*
 * Optimizers remove executions more often than they add any, so an IR count above the machine's
 * costs less than one below it. In particular, loop rotation can halve the executions of a loop's
 * test.
 */
static void observe_optimized(const struct body *body, uint32_t block, double low, double high,
			      int64_t weight)
{
	bool is_loop_test = ir_block(body->function, block)->is_loop_test;

	observe(body, block, round_count(low), UNBOUNDED, weight);
	observe(body, block, 0, round_count(is_loop_test ? 2 * high : high), weight * 2 / 3);
}

/*
 * The instructions from one place can lie in several machine blocks. If those are duplicates, the
 * sum of their counts is right, and if they run in sequence, the maximum is. So both are used as
 * evidence.
 */
static void observe_place(const struct body *body, const struct ir_place *place,
			  bool is_exceptional, const struct place_tally *tally)
{
	uint32_t block = IR_NONE, branch_block = IR_NONE, blocks = 0, branches = 0;

	array_for_each(const struct ir_use, use, place->uses) {
		if (ir_block(body->function, use->block)->is_exceptional != is_exceptional)
			continue;
		block = use->block;
		blocks++;
		branch_block = use->has_branch ? block : branch_block;
		branches += use->has_branch;
	}
	if (branches == 1 && tally->has_branches)
		observe_optimized(body, branch_block, MIN(tally->most, tally->branches),
				  tally->branches, WEIGHT_OF_BRANCH);
	if (blocks == 1) {
		observe_optimized(body, block, tally->sum, tally->sum, WEIGHT_OF_SUM);
		observe_optimized(body, block, tally->most, tally->most, WEIGHT_OF_MOST);
		return;
	}
	array_for_each(const struct ir_use, use, place->uses) {
		if (ir_block(body->function, use->block)->is_exceptional == is_exceptional)
			observe(body, use->block, 0, round_count(tally->sum), WEIGHT_OF_BOUND);
	}
}

static bool has_use(const struct body *body, const struct ir_place *place, bool is_exceptional)
{
	array_for_each(const struct ir_use, use, place->uses) {
		if (ir_block(body->function, use->block)->is_exceptional == is_exceptional)
			return true;
	}
	return false;
}

static void observe_places(const struct body *body)
{
	pointers_for_each(const struct ir_place, place, body->function->places) {
		struct place_tally *both = &body->places[2 * place->index];

		/*
		 * If the IR has this place only in the other kind of code, the counts go there. The
		 * whole function may have been inlined in an exception handler, or the optimizer
		 * may have moved the code.
		 */
		for (int side = 0; side < 2; side++) {
			if (both[side].is_seen && !has_use(body, place, side)) {
				place_tally_add(&both[!side], &both[side]);
				both[side].is_seen = false;
			}
		}
		for (int side = 0; side < 2; side++) {
			if (both[side].is_seen)
				observe_place(body, place, side, &both[side]);
		}
	}
}

struct body *body_sole_inlined(const struct body *body, const struct ir_site *site)
{
	const struct site_tally *tally = &body->sites[ir_site_index(body->function, site)];

	return tally->inlined && !tally->inlined->next && !tally->is_ambiguous && tally->calls == 0
		       ? tally->inlined->data
		       : NULL;
}

/* An inlined function is entered, and returns, as often as the block of its call runs. */
static void observe_inlined(const struct body *body, uint32_t block, const struct body *inlined)
{
	array_for_each(const struct evidence, evidence, inlined->evidence) {
		const struct observation *seen = &evidence->observation;

		if (evidence->block == 0 || ir_block(inlined->function, evidence->block)->returns)
			observe(body, block, seen->low, seen->high, seen->weight);
	}
	if (inlined->has_run)
		observe(body, block, 1, UNBOUNDED, WEIGHT_OF_BOUND);
}

static void observe_site(const struct body *body, const struct ir_site *site)
{
	const struct site_tally *tally = &body->sites[ir_site_index(body->function, site)];
	const struct body *inlined = body_sole_inlined(body, site);

	if (inlined)
		observe_inlined(body, site->block, inlined);
	else if (tally->is_called && !tally->is_ambiguous)
		observe(body, site->block, round_count(tally->calls),
			tally->inlined ? UNBOUNDED : round_count(tally->calls), WEIGHT_OF_CALL);
	else if (!tally->is_seen)
		observe_count(body, site->block, 0, WEIGHT_OF_ABSENCE);
}

void body_collect_evidence(struct body *body)
{
	body->evidence = array_new(struct evidence);
	for (guint i = 0; i <= body->function->sites->len; i++) {
		for (const GSList *item = body->sites[i].inlined; item; item = item->next) {
			struct body *inlined = item->data;

			body_collect_evidence(inlined);
			body->has_run |= inlined->has_run;
		}
	}
	observe_places(body);
	array_for_each(const struct ir_site, site, body->function->sites)
		observe_site(body, site);
}

static bool is_rare(const struct ir_function *function, uint32_t edge)
{
	const struct ir_block *target = ir_block(function, ir_edge_target(function, edge));

	return target->is_landing_pad || target->is_dead_end;
}

/*
 * Block N is arc N, from node 2N to node 2N + 1. The arcs of the edges follow those of the blocks.
 */
static struct circulation *build_graph(const struct ir_function *function, bool is_exact)
{
	uint32_t count = function->blocks->len, outside = 2 * count;
	struct circulation *graph = circulation_new(outside + 1);

	for (uint32_t i = 0; i < count; i++)
		circulation_add_arc(graph, 2 * i, 2 * i + 1);
	for (uint32_t i = 0; i < count; i++) {
		for_each_edge_of(edge, ir_block(function, i)) {
			uint32_t to = ir_edge_target(function, edge);

			circulation_observe(graph, circulation_add_arc(graph, 2 * i + 1, 2 * to),
					    (struct observation){0, 0,
								 is_rare(function, edge)
									 ? WEIGHT_OF_RARITY
									 : WEIGHT_OF_ODDS});
		}
	}
	circulation_add_arc(graph, outside, 0);
	for (uint32_t i = 0; i < count; i++) {
		const struct ir_block *block = ir_block(function, i);
		int64_t no_return =
			is_exact ? WEIGHT_OF_EXACT_NO_RETURN : WEIGHT_OF_SAMPLED_NO_RETURN;

		if (block->edge_count == 0 || block->has_call)
			circulation_observe(
				graph, circulation_add_arc(graph, 2 * i + 1, outside),
				(struct observation){0, 0, block->edge_count ? no_return : 0});
	}
	return graph;
}

/*
 * Asks for even odds at each branch, with a weight too low to change any count that has evidence. A
 * block without flow yet uses the count that was asked for its incoming edges. Returns whether any
 * branch that ran has more than one likely way.
 */
static bool even_out(struct circulation *graph, const struct ir_function *function,
		     const bool *is_known_idle)
{
	g_autofree uint64_t *asked = g_new0(uint64_t, function->blocks->len);
	bool has_choice = false;

	for (uint32_t i = 0; i < function->blocks->len; i++) {
		const struct ir_block *block = ir_block(function, i);
		uint64_t count = circulation_flow(graph, i) ?: is_known_idle[i] ? 0 : asked[i];
		uint64_t ways = 0;

		for_each_edge_of(edge, block)
			ways += !is_rare(function, edge);
		has_choice |= ways > 1 && count > 0;
		for_each_edge_of(edge, block) {
			if (is_rare(function, edge))
				continue;

			uint32_t arc = function->blocks->len + edge;
			uint64_t *target = &asked[ir_edge_target(function, edge)];
			uint64_t even = count / ways + (count % ways > 0);

			*target = saturating_add(*target, even);
			circulation_forget(graph, arc);
			if (ways > 1)
				circulation_observe(
					graph, arc,
					(struct observation){even, even, WEIGHT_OF_ODDS});
		}
	}
	return has_choice;
}

static bool calls_itself(const struct body *body)
{
	array_for_each(const struct ir_site, site, body->function->sites) {
		const struct site_tally *tally = &body->sites[ir_site_index(body->function, site)];

		if (site->callee == body->function && !tally->is_seen)
			return true;
	}
	return false;
}

/* Returns whether any count changed. */
static bool solve(struct circulation *graph, uint64_t *counts, uint32_t block_count)
{
	bool has_changed = false;

	circulation_solve(graph);
	for (uint32_t i = 0; i < block_count; i++) {
		has_changed |= counts[i] != circulation_flow(graph, i);
		counts[i] = circulation_flow(graph, i);
	}
	return has_changed;
}

uint64_t *body_fit(const struct body *body, double entries, bool is_exact)
{
	const struct ir_function *function = body->function;
	owned(circulation) graph = build_graph(function, is_exact);
	uint64_t *counts = g_new0(uint64_t, function->blocks->len);
	g_autofree bool *is_known_idle = g_new0(bool, function->blocks->len);
	uint64_t least = round_entries(MAX(entries, 0));
	/*
	 * If the optimizer turned recursion into a loop, the IR function has more entries than the
	 * binary's.
	 */
	uint64_t most = entries < 0 || calls_itself(body) ? UNBOUNDED : least;

	array_for_each(const struct evidence, evidence, body->evidence) {
		circulation_observe(graph, evidence->block, evidence->observation);
		is_known_idle[evidence->block] |= evidence->observation.high == 0;
	}
	circulation_observe(graph, 0, (struct observation){least, most, WEIGHT_OF_ENTRIES});
	for (int round = 0; solve(graph, counts, function->blocks->len); round++) {
		if (round == EVENING_ROUNDS || !even_out(graph, function, is_known_idle))
			break;
	}
	counts[0] = MAX(counts[0], least);
	return counts;
}
