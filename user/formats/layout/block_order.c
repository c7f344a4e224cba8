/*
 * The counts are for the blocks that decoding finds, which differ from the compiler's: one of the
 * compiler's can hold several branches, begin where nothing jumps, or be empty. So the counts are
 * first moved to the compiler's blocks, by address.
 */
#include "formats/layout/block_order.h"

#include "flow/infer.h"
#include "formats/layout/chains.h"

/* A jump that falls through disappears, which saves more than a branch that is just not taken. */
#define BRANCH_FALL_THROUGH_GAIN 1.0
#define JUMP_FALL_THROUGH_GAIN 1.05

/*
 * In a profile that is too short, every unseen block is given a small part of one branch record.
 * Such a block is still taken for cold if its function's hottest block ran this much more often.
 */
#define MOST_RECORDS_OF_A_GUESS 0.25
#define COLD_RATIO 10000.0

#define NO_PIECE UINT32_MAX

struct graph {
	GArray *blocks;	  /* Of struct mapped_block. Links and counts use its indexes. */
	uint32_t *owners; /* For each index, the first block from there on that is not empty. */
	uint64_t *counts;
	GArray *links;
};

static const struct mapped_block *block_at(const struct graph *graph, uint32_t index)
{
	return &g_array_index(graph->blocks, struct mapped_block, index);
}

/* The block that runs when control reaches the address. Padding leads to the block after it. */
static uint32_t owner_of(const struct graph *graph, uint64_t address)
{
	size_t rank = array_rank(graph->blocks, address);
	const struct mapped_block *block = rank ? block_at(graph, rank - 1) : NULL;

	return block && address - block->address < block->size ? rank - 1 : graph->owners[rank];
}

static void add_link(struct graph *graph, uint32_t from, uint32_t to, uint64_t count,
		     bool is_direct)
{
	if (from == NO_BLOCK || to == NO_BLOCK || count == 0)
		return;

	const struct piece_link link = {from, to, block_at(graph, from)->size, count,
					is_direct ? BRANCH_FALL_THROUGH_GAIN : 0};
	g_array_append_val(graph->links, link);
}

static void count_block(struct graph *graph, const struct block *block, uint64_t count)
{
	uint32_t index = owner_of(graph, block->address);

	while (index != NO_BLOCK && block_at(graph, index)->address < block->end) {
		const struct mapped_block *mapped = block_at(graph, index);

		graph->counts[index] = MAX(graph->counts[index], count);
		/* What follows a call that never returns does not run with it. */
		if (!mapped->can_fall_through || mapped->address + mapped->size >= block->end)
			break;
		add_link(graph, index, graph->owners[index + 1], count, true);
		index = graph->owners[index + 1];
	}
}

static void add_counts(struct graph *graph, const struct function_flow *counts)
{
	const struct cfg *cfg = counts->cfg;

	for (uint32_t i = 0; i < cfg->blocks->len; i++)
		count_block(graph, cfg_block(cfg, i), counts->block_counts[i]);
	for (uint32_t i = 0; i < cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(cfg, i);
		uint32_t to = owner_of(graph, edge->to);

		/* An edge that leaves the decoded function is a tail call, or leads to a part. */
		if (edge->to_block != NO_BLOCK ||
		    (to != NO_BLOCK && block_at(graph, to)->address == edge->to))
			add_link(graph, owner_of(graph, edge->from), to, counts->edges[i].count,
				 edge->kind != EDGE_JUMP_TABLE);
	}
	array_for_each(const struct flow_call, jump, counts->stray_jumps)
		add_link(graph, owner_of(graph, jump->site),
			 owner_of(graph, location_address(jump->target)), jump->count, false);
}

static void drop_guesses(struct graph *graph, const struct flow *flow)
{
	double record = (double)flow_floor(flow) * FLOORS_IN_A_RECORD, hottest = 0;

	for (uint32_t i = 0; i < graph->blocks->len; i++)
		hottest = MAX(hottest, graph->counts[i]);
	for (uint32_t i = 0; i < graph->blocks->len; i++) {
		if (graph->counts[i] < MIN(MOST_RECORDS_OF_A_GUESS * record, hottest / COLD_RATIO))
			graph->counts[i] = 0;
	}
}

/* A function's landing pads must share a section, so one that is cold takes the others along. */
static void keep_landing_pads_together(struct graph *graph)
{
	bool has_cold_pad = false;

	for (uint32_t i = 0; i < graph->blocks->len; i++)
		has_cold_pad |= block_at(graph, i)->is_landing_pad && !graph->counts[i];
	for (uint32_t i = 0; has_cold_pad && i < graph->blocks->len; i++) {
		if (block_at(graph, i)->is_landing_pad)
			graph->counts[i] = 0;
	}
}

/* The indexes of the blocks to keep, as uint32_t, with the entry first. */
static GArray *list_hot_blocks(const struct graph *graph, uint32_t entry)
{
	GArray *hot = array_new(uint32_t);

	g_array_append_val(hot, entry);
	for (uint32_t i = 0; i < graph->blocks->len; i++) {
		if (graph->counts[i] && i != entry)
			g_array_append_val(hot, i);
	}
	return hot;
}

/* Returns positions in `hot`. */
static GArray *order_blocks(const struct graph *graph, GArray *hot)
{
	g_autoptr(GArray) pieces = array_new(struct piece);
	g_autoptr(GArray) links = array_new(struct piece_link);
	g_autofree uint32_t *piece_of = g_new(uint32_t, graph->blocks->len);
	g_autofree uint32_t *ways_out = g_new0(uint32_t, graph->blocks->len);

	for (uint32_t i = 0; i < graph->blocks->len; i++)
		piece_of[i] = NO_PIECE;
	array_for_each(const uint32_t, index, hot) {
		uint64_t size = block_at(graph, *index)->size;

		piece_of[*index] = pieces->len;
		g_array_append_val(pieces,
				   ((struct piece){size, (double)size * graph->counts[*index]}));
	}
	array_for_each(const struct piece_link, link, graph->links)
		ways_out[link->from]++;
	array_for_each(const struct piece_link, link, graph->links) {
		struct piece_link kept = *link;

		kept.from = piece_of[link->from];
		kept.to = piece_of[link->to];
		if (kept.fall_through_gain > 0 && ways_out[link->from] == 1)
			kept.fall_through_gain = JUMP_FALL_THROUGH_GAIN;
		if (kept.from != NO_PIECE && kept.to != NO_PIECE)
			g_array_append_val(links, kept);
	}
	return pieces_order(pieces, links, PIECES_ARE_BLOCKS);
}

/* Empty blocks stay before the block that they fall into, since hot jumps may lead through them. */
static void append_ids(const struct graph *graph, uint32_t index, GArray *ids)
{
	uint32_t first = index;

	while (first > 0 && block_at(graph, first - 1)->size == 0 &&
	       block_at(graph, first - 1)->can_fall_through)
		first--;
	for (; first <= index; first++)
		g_array_append_vals(ids, &block_at(graph, first)->id, 1);
}

static uint32_t *find_owners(GArray *blocks)
{
	uint32_t *owners = g_new(uint32_t, blocks->len + 1);

	owners[blocks->len] = NO_BLOCK;
	for (uint32_t i = blocks->len; i-- > 0;)
		owners[i] = g_array_index(blocks, struct mapped_block, i).size ? i : owners[i + 1];
	return owners;
}

struct hot_blocks order_hot_blocks(const struct flow *flow, const struct mapped_function *function,
				   GPtrArray *parts)
{
	g_autofree uint32_t *owners = find_owners(function->blocks);
	g_autofree uint64_t *counts = g_new0(uint64_t, function->blocks->len);
	g_autoptr(GArray) links = array_new(struct piece_link);
	struct graph graph = {function->blocks, owners, counts, links};
	struct hot_blocks result = {array_new(uint32_t), 0};
	uint32_t entry = owner_of(&graph, function->address);

	if (entry == NO_BLOCK)
		return result;
	pointers_for_each(const struct function_flow, part, parts)
		add_counts(&graph, part);
	drop_guesses(&graph, flow);
	keep_landing_pads_together(&graph);

	g_autoptr(GArray) hot = list_hot_blocks(&graph, entry);
	g_autoptr(GArray) order = order_blocks(&graph, hot);
	array_for_each(const uint32_t, position, order) {
		uint32_t index = g_array_index(hot, uint32_t, *position);

		append_ids(&graph, index, result.ids);
		add_to(&result.size, block_at(&graph, index)->size);
	}
	return result;
}
