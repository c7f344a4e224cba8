#include "report/html/frames.h"

#define HASH_MULTIPLIER 0x9e3779b1U

struct frames *frames_new(void)
{
	struct frames *frames = g_new(struct frames, 1);

	*frames = (struct frames){array_new(struct frame), g_hash_table_new(NULL, NULL)};
	g_array_append_vals(frames->all, &(struct frame){.function = EVERYTHING}, 1);
	return frames;
}

void frames_free(struct frames *frames)
{
	g_array_unref(frames->all);
	g_hash_table_unref(frames->by_call);
	g_free(frames);
}

uint32_t frames_find(struct frames *frames, uint32_t parent, int32_t function)
{
	/*
	 * GLib hashes only the low half of a pointer. One function can have most of the frames, so
	 * the parent is mixed into that half too.
	 */
	void *key =
		GSIZE_TO_POINTER((uint64_t)parent << 32 | (parent * HASH_MULTIPLIER + function));
	uint32_t frame = GPOINTER_TO_UINT(g_hash_table_lookup(frames->by_call, key));

	if (!frame) {
		frame = frames->all->len;
		g_array_append_vals(frames->all,
				    &(struct frame){.parent = parent, .function = function}, 1);
		g_hash_table_insert(frames->by_call, key, GUINT_TO_POINTER(frame));
	}
	return frame;
}

uint32_t *frames_add_contexts(struct frames *frames, const struct call_graph *graph,
			      const struct context_tree *tree,
			      int32_t (*number_of)(struct node *node, void *data), void *data)
{
	uint32_t *found = g_new0(uint32_t, tree->count + 1);

	context_tree_for_each(context, tree) {
		uint32_t parent = ROOT_FRAME;

		if (context->parent)
			parent = found[context_index(tree, context->parent)];
		else if (context->is_partial)
			parent = frames_find(frames, ROOT_FRAME, UNKNOWN_CALLERS);
		found[context_index(tree, context)] =
			frames_find(frames, parent,
				    number_of(call_graph_node_at(graph, context->function), data));
	}
	return found;
}

json_t *frames_json(const struct frames *frames)
{
	json_t *parents = json_array(), *functions = json_array();

	array_for_each(const struct frame, frame, frames->all) {
		json_array_append_new(parents, json_integer(frame->parent));
		json_array_append_new(functions, json_integer(frame->function));
	}
	return json_pack("{s:o, s:o}", "parents", parents, "functions", functions);
}

json_t *frames_own_json(const struct frames *frames, unsigned value)
{
	json_t *own = json_array();

	array_for_each(const struct frame, frame, frames->all)
		json_array_append_new(own, count_json(frame->own[value]));
	return own;
}
