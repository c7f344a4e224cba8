#include "collect/plan/network.h"

#include "base/circulation.h"
#include "binary/references.h"

struct builder {
	struct binary *binary;
	struct network *network;
	GHashTable *nodes; /* From a segment's address to the node at its start. */
};

static uint32_t start_node(uint32_t segment)
{
	return 1 + 2 * segment;
}

static uint32_t node_at(const struct builder *builder, uint64_t address)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(builder->nodes, (void *)address));
}

static bool may_not_return(const struct instruction *instruction)
{
	return instruction_is_call(instruction) || instruction->is_system_call;
}

/*
 * Compilers put a trap after a call that never returns. No probe could tell whether it was reached,
 * and no count of a block or an edge depends on that, so it is left out.
 */
static const struct instruction *last_to_count(const struct cfg *cfg, const struct block *block)
{
	const struct instruction *last = cfg_last_instruction(cfg, block);
	bool is_guard = last->transfer == TRANSFER_TRAP && last->address != block->address &&
			instruction_is_call(last - 1);

	return is_guard ? last - 1 : last;
}

static void add_segments(const struct builder *builder, const struct cfg *cfg,
			 const struct block *block)
{
	GArray *segments = builder->network->segments;
	const struct instruction *end = last_to_count(cfg, block);
	struct segment segment = {
		.first = cfg_instruction(cfg, block->first_instruction),
		.starts_block = true,
		.is_cold = cfg->function->is_cold_part || block->is_landing_pad,
	};

	for (segment.last = segment.first; segment.last <= end; segment.last++) {
		if (segment.last < end && segment.last->transfer == TRANSFER_NONE &&
		    !segment.last->is_system_call)
			continue;
		g_hash_table_insert(builder->nodes, (void *)segment.first->address,
				    GUINT_TO_POINTER(start_node(segments->len)));
		g_array_append_val(segments, segment);
		segment.first = segment.last + 1;
		segment.starts_block = false;
	}
}

static void add_arc(const struct builder *builder, struct arc arc)
{
	g_array_append_val(builder->network->arcs, arc);
}

static void add_arcs(const struct builder *builder, const struct cfg *cfg, uint32_t index)
{
	struct segment *segment = &g_array_index(builder->network->segments, struct segment, index);
	const struct instruction *last = segment->last;
	const struct block *block = cfg_block(cfg, cfg_block_at(cfg, last->address));
	GArray *arcs = builder->network->arcs;
	uint32_t end = start_node(index) + 1;

	segment->first_arc = arcs->len;
	add_arc(builder, (struct arc){.from = start_node(index), .to = end});
	if (last != last_to_count(cfg, block))
		add_arc(builder,
			(struct arc){.from = end, .to = end + 1, .target = last[1].address});
	for_each_edge_of(i, block) {
		const struct edge *edge = cfg_edge(cfg, i);
		uint32_t to = node_at(builder, edge->to);

		/*
		 * A call at the very end does not fall through. Its arc to OUTSIDE is added below.
		 */
		if (edge->kind == EDGE_FALL_THROUGH && edge->to_block == NO_BLOCK &&
		    may_not_return(last))
			continue;
		if (edge->from == last->address)
			add_arc(builder, (struct arc){end, to, edge->to, .is_edge = true,
						      .is_taken = edge->kind != EDGE_FALL_THROUGH});
	}
	if (may_not_return(last) || arcs->len == segment->first_arc + 1)
		add_arc(builder, (struct arc){.from = end, .to = OUTSIDE});
	segment->arc_count = arcs->len - segment->first_arc;
}

static bool has_part_at(const struct builder *builder, uint64_t address)
{
	pointers_for_each(const struct cfg, cfg, builder->network->graphs) {
		if (function_covers(cfg->function, address))
			return true;
	}
	return false;
}

static void add_ways_in(const struct builder *builder, const struct cfg *cfg)
{
	g_autoptr(GArray) addresses = array_new(uint64_t);
	size_t count;
	const struct reference *references =
		references_into(builder->binary, cfg->function, &count);

	if (!cfg->function->is_cold_part)
		g_array_append_val(addresses, cfg->function->address);
	for (size_t i = 0; i < count; i++) {
		if (references[i].kind == REFERENCE_CALL ||
		    !has_part_at(builder, references[i].from))
			g_array_append_val(addresses, references[i].to);
	}
	array_for_each(const struct block, block, cfg->blocks) {
		if (block->is_landing_pad)
			g_array_append_val(addresses, block->address);
	}
	array_for_each(const struct instruction, call, cfg->instructions) {
		if (call->transfer == TRANSFER_CALL && function_covers(cfg->function, call->target))
			g_array_append_val(addresses, call->target);
	}
	array_sort_unique(addresses);
	array_for_each(const uint64_t, address, addresses)
		add_arc(builder, (struct arc){.from = OUTSIDE, .to = node_at(builder, *address)});
}

struct network *network_new(struct binary *binary, GPtrArray *graphs)
{
	struct network *network = g_new(struct network, 1);
	g_autoptr(GHashTable) nodes = g_hash_table_new(NULL, NULL);
	const struct builder builder = {binary, network, nodes};
	uint32_t next = 0;

	*network = (struct network){graphs, array_new(struct segment), array_new(struct arc)};
	pointers_for_each(const struct cfg, cfg, graphs) {
		array_for_each(const struct block, block, cfg->blocks) {
			if (block->is_reached)
				add_segments(&builder, cfg, block);
		}
	}
	pointers_for_each(const struct cfg, cfg, graphs) {
		while (next < network->segments->len &&
		       function_covers(cfg->function,
				       g_array_index(network->segments, struct segment, next)
					       .first->address))
			add_arcs(&builder, cfg, next++);
		add_ways_in(&builder, cfg);
	}
	return network;
}

void network_free(struct network *network)
{
	g_ptr_array_unref(network->graphs);
	g_array_unref(network->segments);
	g_array_unref(network->arcs);
	g_free(network);
}

/* A count may be negative, so it is modelled as two opposite arcs, whose flows are subtracted. */
static uint32_t add_signed_arc(struct circulation *graph, uint32_t from, uint32_t to)
{
	circulation_add_arc(graph, from, to);
	return circulation_add_arc(graph, to, from) - 1;
}

static void add_known_arc(struct circulation *graph, uint32_t from, uint32_t to, int64_t count)
{
	uint32_t arc = add_signed_arc(graph, from, to);
	uint64_t along = MAX(count, 0), against = MAX(-count, 0);

	circulation_observe(graph, arc, (struct observation){along, along, 1});
	circulation_observe(graph, arc + 1, (struct observation){against, against, 1});
}

static bool is_plausible(const struct network *network, int64_t tolerance)
{
	array_for_each(const struct segment, segment, network->segments) {
		for (uint32_t i = 0; i < segment->arc_count; i++) {
			const struct arc *arc = &segment_arcs(network, segment)[i];

			/*
			 * Only a call's arc to OUTSIDE may be negative, as when setjmp returns
			 * twice.
			 */
			if (arc->count < -tolerance &&
			    (i == 0 || arc->target || !may_not_return(segment->last)))
				return false;
		}
	}
	return true;
}

bool network_solve(struct network *network, const int64_t *surplus, int64_t tolerance)
{
	owned(circulation) graph = circulation_new(network_nodes(network));
	uint32_t next = 0;

	array_for_each(const struct arc, arc, network->arcs) {
		if (arc->is_measured)
			add_known_arc(graph, arc->from, arc->to, arc->count);
		else
			add_signed_arc(graph, arc->from, arc->to);
	}
	for (uint32_t node = 1; node < network_nodes(network); node++) {
		if (surplus[node])
			add_known_arc(graph, OUTSIDE, node, surplus[node]);
	}
	if (!circulation_solve(graph) && !tolerance)
		return false;
	array_for_each(struct arc, arc, network->arcs) {
		int64_t flow = circulation_flow(graph, next) - circulation_flow(graph, next + 1);

		if (!arc->is_measured)
			arc->count = flow;
		else if (ABS(flow - arc->count) > tolerance)
			return false;
		next += 2;
	}
	if (!is_plausible(network, tolerance))
		return false;
	array_for_each(struct arc, arc, network->arcs) {
		if (tolerance)
			arc->count = MAX(arc->count - (arc->is_measured ? 0 : tolerance), 0);
	}
	return true;
}
