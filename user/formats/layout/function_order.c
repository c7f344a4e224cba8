#include "formats/layout/function_order.h"

#include "formats/layout/chains.h"

struct function_order {
	struct flow *flow;
	GPtrArray *functions; /* Indexed like the pieces. */
	GArray *pieces, *links;
	GHashTable *indexes; /* From a function, or a part of it, to the index of its piece. */
};

struct function_order *function_order_new(struct flow *flow)
{
	struct function_order *order = g_new(struct function_order, 1);

	*order =
		(struct function_order){flow, g_ptr_array_new(), array_new(struct piece),
					array_new(struct piece_link), g_hash_table_new(NULL, NULL)};
	return order;
}

void function_order_free(struct function_order *order)
{
	g_ptr_array_unref(order->functions);
	g_array_unref(order->pieces);
	g_array_unref(order->links);
	g_hash_table_unref(order->indexes);
	g_free(order);
}

/* Adds the function if it is new. */
static uint32_t index_of(struct function_order *order, const struct function *function)
{
	void *index;

	if (!g_hash_table_lookup_extended(order->indexes, function, NULL, &index)) {
		index = GUINT_TO_POINTER(order->pieces->len);
		g_hash_table_insert(order->indexes, (void *)function, index);
		g_ptr_array_add(order->functions, (void *)function);
		g_array_append_val(order->pieces, ((struct piece){function->size, 0}));
	}
	return GPOINTER_TO_UINT(index);
}

static struct piece *piece_at(const struct function_order *order, uint32_t index)
{
	return &g_array_index(order->pieces, struct piece, index);
}

void function_order_join(struct function_order *order, const struct function *part,
			 const struct function *whole)
{
	g_hash_table_insert(order->indexes, (void *)part, GUINT_TO_POINTER(index_of(order, whole)));
}

static void add_call(struct function_order *order, const struct function *caller,
		     const struct flow_call *call)
{
	const struct function *callee =
		binary_function_behind(flow_binary(order->flow), call->callee) ?: call->callee;

	if (!callee || callee->is_plt_stub)
		return;

	const struct piece_link link = {index_of(order, caller), index_of(order, callee),
					call->site - caller->address, call->count, 0};
	g_array_append_val(order->links, link);
	/* No sample shows how much of this callee ran, so half of it is taken. */
	if (flow_source_of(order->flow, callee) == FLOW_UNSEEN)
		piece_at(order, link.to)->weight += link.count * callee->size / 2;
}

void function_order_add(struct function_order *order, const struct function_flow *counts)
{
	if (counts->function->is_plt_stub)
		return;

	uint32_t index = index_of(order, counts->function);
	for (uint32_t i = 0; i < counts->cfg->blocks->len; i++) {
		const struct block *block = cfg_block(counts->cfg, i);

		piece_at(order, index)->weight +=
			(double)counts->block_counts[i] * (block->end - block->address);
	}
	array_for_each(const struct flow_call, call, counts->calls)
		add_call(order, counts->function, call);
}

void function_order_resize(struct function_order *order, const struct function *function,
			   uint64_t size)
{
	uint32_t index = index_of(order, function);

	piece_at(order, index)->size = size;
}

GPtrArray *function_order_finish(struct function_order *order)
{
	array_for_each(struct piece_link, link, order->links)
		link->offset = MIN(link->offset, piece_at(order, link->from)->size);

	g_autoptr(GArray) indexes = pieces_order(order->pieces, order->links, PIECES_ARE_FUNCTIONS);
	GPtrArray *functions = g_ptr_array_new();

	array_for_each(const uint32_t, index, indexes)
		g_ptr_array_add(functions, order->functions->pdata[*index]);
	return functions;
}
