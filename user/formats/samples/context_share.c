#include "formats/samples/context_share.h"

#include <math.h>

#include "base/circulation.h"
#include "flow/infer.h"

/* The width of a confidence interval, in standard deviations. */
#define DEVIATIONS 2.0

/* Samples measure time, and code may be this much slower in one context than in another. */
#define SPEED_RATIO 2.0

/* Samples cannot prove that code never runs, so a count keeps at least this part of itself. */
#define LEAST_PART (1.0 / 64)

/* What the solver pays for each execution by which it misses one of its aims. */
enum weight {
	WEIGHT_OVERALL_ODDS = 1,
	WEIGHT_ENTRIES = 1 << 12,
	WEIGHT_SAMPLES = 1 << 13,
	WEIGHT_BOUNDS = 1 << 16,
};

struct interval {
	double low, high;
};

static double scale_odds(double share, double factor)
{
	return share * factor / (share * factor + 1 - share);
}

/* Wilson's score interval, widened for a difference in speed. `all` must not be zero. */
static struct interval plausible_shares(double own, double all)
{
	double squared = DEVIATIONS * DEVIATIONS;
	double middle = (own + squared / 2) / (all + squared);
	double radius = DEVIATIONS * sqrt(own * (all - own) / all + squared / 4) / (all + squared);

	return (struct interval){own > 0 ? scale_odds(middle - radius, 1 / SPEED_RATIO) : 0,
				 own < all ? scale_odds(middle + radius, SPEED_RATIO) : 1};
}

static bool is_ruled_out(double share, double own, double all)
{
	if (all == 0)
		return false;

	struct interval plausible = plausible_shares(own, all);

	return share < plausible.low || MIN(share, 1) > plausible.high;
}

double context_share_estimate(double expected, double own, double all)
{
	return is_ruled_out(expected, own, all) ? (own + expected) / (all + 1) : expected;
}

/* Block N is the arc from node 2N to node 2N + 1. One more node stands for all other code. */
struct network {
	struct circulation *circulation;
	uint32_t outside;
	double share;
};

static void aim_at(const struct network *network, uint32_t arc, double low, double high,
		   enum weight weight)
{
	circulation_observe(
		network->circulation, arc,
		(struct observation){saturating_round(low), saturating_round(high), weight});
}

/*
 * `total` is the arc's count in all contexts. Each doubling away from the expected count costs more
 * than the one before, so that the solver spreads a change over all paths and not only the
 * shortest.
 */
static uint32_t add_arc(const struct network *network, uint32_t from, uint32_t to, uint64_t total)
{
	uint32_t arc = circulation_add_arc(network->circulation, from, to);
	double expected = network->share * total;

	for (int ratio = 1; ratio * LEAST_PART < 1; ratio *= 2)
		aim_at(network, arc, expected / ratio, expected * ratio, WEIGHT_OVERALL_ODDS);
	aim_at(network, arc, expected * LEAST_PART, MAX(expected, total), WEIGHT_BOUNDS);
	return arc;
}

static void add_edges(const struct network *network, const struct function_flow *totals)
{
	const struct cfg *cfg = totals->cfg;
	g_autofree uint64_t *arrivals = function_flow_arrivals(totals);

	for (uint32_t block = 0; block < cfg->blocks->len; block++) {
		uint64_t leaving = totals->block_counts[block];

		for_each_edge_of(i, cfg_block(cfg, block)) {
			uint32_t to = cfg_edge(cfg, i)->to_block;

			if (to == NO_BLOCK || !totals->edges[i].count)
				continue;
			add_arc(network, 2 * block + 1, 2 * to, totals->edges[i].count);
			leaving = saturating_subtract(leaving, totals->edges[i].count);
		}
		if (leaving)
			add_arc(network, 2 * block + 1, network->outside, leaving);
		if (arrivals[block]) {
			double expected = network->share * arrivals[block];

			aim_at(network,
			       add_arc(network, network->outside, 2 * block, arrivals[block]),
			       expected, expected, WEIGHT_ENTRIES);
		}
	}
}

static void add_block(const struct network *network, uint32_t block, uint64_t total, double own,
		      double all)
{
	uint32_t arc = add_arc(network, 2 * block, 2 * block + 1, total);

	if (all == 0)
		return;

	struct interval plausible = plausible_shares(own, all);
	double best = context_share_estimate(network->share, own, all) * total;

	aim_at(network, arc, plausible.low * total, plausible.high * total, WEIGHT_SAMPLES);
	if (is_ruled_out(network->share, own, all))
		aim_at(network, arc, best, best, WEIGHT_SAMPLES);
}

void context_share_fit_blocks(struct flow *flow, const struct code *code, double share,
			      const double *own, const double *all, double *counts)
{
	bool differs = false;

	for (guint i = 0; i < code->insns->len; i++)
		differs |= is_ruled_out(share, own[i], all[i]);
	if (!differs)
		return;

	owned(function_flow) totals = function_flow_new(flow, code->function);
	function_flow_infer(flow, totals, UNSEEN_IF_LIKELY);

	const struct cfg *cfg = totals->cfg;
	owned(circulation) circulation = circulation_new(2 * cfg->blocks->len + 1);
	struct network network = {circulation, 2 * cfg->blocks->len, share};

	/* The blocks come first, so that their arcs have their numbers. */
	for (uint32_t block = 0; block < cfg->blocks->len; block++) {
		const struct insn *leader = code_insn_at(code, cfg_block(cfg, block)->address);

		add_block(&network, block, totals->block_counts[block],
			  own[code_index(code, leader)], all[code_index(code, leader)]);
	}
	add_edges(&network, totals);
	circulation_solve(circulation);
	array_for_each(const struct insn, insn, code->insns) {
		uint32_t block = cfg_block_at(cfg, insn->address);

		if (block != NO_BLOCK)
			counts[code_index(code, insn)] = circulation_flow(circulation, block);
	}
}
