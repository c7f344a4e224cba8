#include "match/counts.h"

#include "base/circulation.h"

/* The costs in the minimum-cost flow, for each execution that differs from the old profile. */
enum weight {
	WEIGHT_NEW = 1, /* For new code, so that as little flow as possible takes it. */
	WEIGHT_PLACED = 4,
	WEIGHT_ALIKE = 12,
	WEIGHT_ARRIVAL = 100,
	WEIGHT_DEAD_END = 200,
};

#define LEAST_KEPT_IF_ALIKE 0.5

/*
 * New code after a block gets that block's count divided by this, even if no flow needs to go
 * there.
 */
#define NEW_CODE_DIVISOR 16

struct graph_counts *graph_counts_new(struct binary *binary, const struct function *function)
{
	struct graph_counts *counts = g_new(struct graph_counts, 1);
	struct cfg *cfg = cfg_build(binary, function);

	*counts = (struct graph_counts){cfg, g_new0(uint64_t, cfg->blocks->len + 1),
					g_new0(uint64_t, cfg->edges->len + 1),
					g_new0(uint64_t, cfg->blocks->len + 1)};
	return counts;
}

void graph_counts_free(struct graph_counts *counts)
{
	cfg_free(counts->cfg);
	g_free(counts->blocks);
	g_free(counts->edges);
	g_free(counts->arrivals);
	g_free(counts);
}

static uint32_t old_block_of(const struct block_match *match, uint32_t block)
{
	return match ? match->partners[NEW][block] : NO_PARTNER;
}

/* For each new edge, the old one between the partners of its ends. */
static uint32_t *pair_edges(const struct graph_counts *old, const struct block_match *match,
			    const struct cfg *cfg)
{
	uint32_t *partners = partners_new(cfg->edges->len);
	g_autoptr(GArray) old_ends = array_new(struct keyed);

	for (uint32_t i = 0; old && i < old->cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(old->cfg, i);
		struct keyed ends = {(uint64_t)edge->from_block << 32 | edge->to_block, i};

		g_array_append_val(old_ends, ends);
	}
	g_array_sort(old_ends, compare_leading_keys);
	for (uint32_t i = 0; old && i < cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(cfg, i);
		bool leaves = edge->to_block == NO_BLOCK;
		uint32_t to = leaves ? NO_BLOCK : old_block_of(match, edge->to_block);
		const struct keyed *found = array_find(
			old_ends, (uint64_t)old_block_of(match, edge->from_block) << 32 | to);

		if (found && (leaves || to != NO_PARTNER))
			partners[i] = match->is_unchanged ? i : found->index;
	}
	return partners;
}

static bool takes_arrivals(const struct block *block)
{
	return block->is_entry || block->is_landing_pad;
}

void counts_copy(const struct graph_counts *old, const struct block_match *match,
		 struct graph_counts *new)
{
	g_autofree uint32_t *old_edges = pair_edges(old, match, new->cfg);

	for (uint32_t i = 0; i < new->cfg->blocks->len; i++) {
		uint32_t partner = old_block_of(match, i);

		if (partner == NO_PARTNER)
			continue;
		new->blocks[i] = old->blocks[partner];
		if (partner && takes_arrivals(cfg_block(new->cfg, i)))
			new->arrivals[i] = old->arrivals[partner];
	}
	new->arrivals[0] = old->arrivals[0];
	for (uint32_t i = 0; i < new->cfg->edges->len; i++)
		new->edges[i] = old_edges[i] == NO_PARTNER ? 0 : old->edges[old_edges[i]];
}

/* Each block is an arc between two nodes of its own. Node 0 is all that is outside. */
#define OUTSIDE 0

static uint32_t top_of(uint32_t block)
{
	return block == NO_BLOCK ? OUTSIDE : 2 * block + 1;
}

static uint32_t bottom_of(uint32_t block)
{
	return 2 * block + 2;
}

static void add_arc(struct circulation *circulation, uint32_t from, uint32_t to, uint64_t count,
		    enum weight weight)
{
	circulation_observe(circulation, circulation_add_arc(circulation, from, to),
			    (struct observation){count, count, weight});
}

static enum weight trust_in(const struct block_match *match, uint32_t block)
{
	uint32_t partner = old_block_of(match, block);

	if (partner == NO_PARTNER)
		return WEIGHT_NEW;
	return match->kept[partner] > LEAST_KEPT_IF_ALIKE ? WEIGHT_ALIKE : WEIGHT_PLACED;
}

static bool returns(const struct cfg *cfg, const struct block *block)
{
	enum transfer transfer = cfg_last_instruction(cfg, block)->transfer;

	return transfer == TRANSFER_RETURN || transfer == TRANSFER_INDIRECT_JUMP;
}

/* Builds the flow network. Its arcs are first the blocks, and then the edges. */
static struct circulation *build_network(const struct graph_counts *counts,
					 const struct block_match *match, const uint32_t *old_edges)
{
	const struct cfg *cfg = counts->cfg;
	struct circulation *circulation = circulation_new(top_of(cfg->blocks->len));

	for (uint32_t i = 0; i < cfg->blocks->len; i++)
		add_arc(circulation, top_of(i), bottom_of(i), counts->blocks[i],
			trust_in(match, i));
	for (uint32_t i = 0; i < cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(cfg, i);
		enum weight weight =
			old_edges[i] == NO_PARTNER ? WEIGHT_NEW : trust_in(match, edge->from_block);

		/* A path of new code should end where the function returns. */
		if (edge->to_block == NO_BLOCK && edge->kind == EDGE_FALL_THROUGH)
			weight = WEIGHT_DEAD_END;
		add_arc(circulation, bottom_of(edge->from_block), top_of(edge->to_block),
			counts->edges[i], weight);
	}
	for (uint32_t i = 0; i < cfg->blocks->len; i++) {
		const struct block *block = cfg_block(cfg, i);

		if (takes_arrivals(block) || !block->is_reached)
			add_arc(circulation, OUTSIDE, top_of(i), counts->arrivals[i],
				block->is_reached ? WEIGHT_ARRIVAL : WEIGHT_NEW);
		if (!block->edge_count)
			add_arc(circulation, bottom_of(i), OUTSIDE, 0,
				returns(cfg, block) ? WEIGHT_NEW : WEIGHT_DEAD_END);
	}
	return circulation;
}

static bool is_dead_end(const struct cfg *cfg, const struct block *block)
{
	return !block->edge_count && !returns(cfg, block);
}

/*
 * Gives all new code next to hot code a small count. The solver's path through it is only a guess,
 * and BOLT would move the other paths far away.
 */
static void warm_new_code(struct graph_counts *counts, const struct block_match *match)
{
	const struct cfg *cfg = counts->cfg;
	g_autoptr(GArray) warm = array_new(uint32_t);

	for (uint32_t i = 0; i < cfg->blocks->len; i++) {
		if (counts->blocks[i])
			g_array_append_val(warm, i);
	}
	for (unsigned next = 0; next < warm->len; next++) {
		uint32_t from = g_array_index(warm, uint32_t, next);
		uint64_t count = counts->blocks[from] / NEW_CODE_DIVISOR;

		for_each_edge_of(i, cfg_block(cfg, from)) {
			uint32_t to = cfg_edge(cfg, i)->to_block;

			if (!count || to == NO_BLOCK || counts->blocks[to] ||
			    old_block_of(match, to) != NO_PARTNER ||
			    is_dead_end(cfg, cfg_block(cfg, to)))
				continue;
			counts->edges[i] = counts->blocks[to] = count;
			g_array_append_val(warm, to);
		}
	}
}

void counts_complete(const struct graph_counts *old, const struct block_match *match,
		     struct graph_counts *new)
{
	const struct cfg *cfg = new->cfg;
	g_autofree uint32_t *old_edges = pair_edges(old, match, cfg);
	owned(circulation) circulation = build_network(new, match, old_edges);

	circulation_solve(circulation);
	/* A block that ran keeps a count, even if the solver led no flow through it. */
	for (uint32_t i = 0; i < cfg->blocks->len; i++)
		new->blocks[i] = circulation_flow(circulation, i) ?: new->blocks[i];
	for (uint32_t i = 0; i < cfg->edges->len; i++)
		new->edges[i] =
			circulation_flow(circulation, cfg->blocks->len + i) ?: new->edges[i];
	warm_new_code(new, match);
}
