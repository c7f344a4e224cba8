#include "formats/samples/context_share.h"

#include <float.h>
#include <math.h>

#include "base/circulation.h"
#include "flow/infer.h"

/* Samples rule out a share if its log likelihood ratio exceeds this, as chance does in under 1%. */
#define SIGNIFICANT_LOG_RATIO 4.0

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

static double scale_odds(double share, double factor)
{
	return share * factor / (share * factor + 1 - share);
}

static double log_ratio_term(double seen, double expected)
{
	return seen > 0 ? seen * log(seen / MAX(expected, DBL_EPSILON)) : 0;
}

/* A binomial likelihood ratio test, against the nearest share that a change of speed explains. */
static bool rules_out(struct sample_split samples, double share)
{
	if (samples.all == 0)
		return false;

	double low = scale_odds(MIN(share, 1), 1 / SPEED_RATIO);
	double high = scale_odds(MIN(share, 1), SPEED_RATIO);
	double expected = CLAMP(samples.own, low * samples.all, high * samples.all);

	return log_ratio_term(samples.own, expected) +
		       log_ratio_term(samples.all - samples.own, samples.all - expected) >
	       SIGNIFICANT_LOG_RATIO;
}

/* One more sample at the expected share keeps the result away from 0 and 1. */
static double observed_share(struct sample_split samples, double expected)
{
	return (samples.own + expected) / (samples.all + 1);
}

/*
 * The share of the calls is itself an estimate. If it is wrong, all parts contradict it alike, so a
 * part must also differ from the samples of the whole.
 */
static bool differs(double share, struct sample_split whole, struct sample_split part)
{
	return rules_out(part, share) && rules_out(part, observed_share(whole, share));
}

double context_share_estimate(double share, struct sample_split whole, struct sample_split part)
{
	return differs(share, whole, part) ? observed_share(part, share) : share;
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

void context_share_fit_blocks(struct flow *flow, const struct code *code, double share,
			      const double *own, const double *all, double *counts)
{
	struct sample_split whole = {0};
	bool any_differs = false;

	for (guint i = 0; i < code->insns->len; i++) {
		whole.own += own[i];
		whole.all += all[i];
	}
	for (guint i = 0; i < code->insns->len; i++)
		any_differs |= differs(share, whole, (struct sample_split){own[i], all[i]});
	if (!any_differs)
		return;

	owned(function_flow) totals = function_flow_new(flow, code->function);
	function_flow_infer(flow, totals, UNSEEN_IF_LIKELY);

	const struct cfg *cfg = totals->cfg;
	owned(circulation) circulation = circulation_new(2 * cfg->blocks->len + 1);
	struct network network = {circulation, 2 * cfg->blocks->len, share};

	/* The blocks come first, so that their arcs have their numbers. */
	for (uint32_t block = 0; block < cfg->blocks->len; block++) {
		size_t first = code_index(code, code_insn_at(code, cfg_block(cfg, block)->address));
		struct sample_split part = {own[first], all[first]};
		uint64_t total = totals->block_counts[block];
		double observed = observed_share(part, share) * total;

		add_arc(&network, 2 * block, 2 * block + 1, total);
		if (differs(share, whole, part))
			aim_at(&network, block, observed, observed, WEIGHT_SAMPLES);
	}
	add_edges(&network, totals);
	circulation_solve(circulation);
	array_for_each(const struct insn, insn, code->insns) {
		uint32_t block = cfg_block_at(cfg, insn->address);

		if (block != NO_BLOCK)
			counts[code_index(code, insn)] = circulation_flow(circulation, block);
	}
}
