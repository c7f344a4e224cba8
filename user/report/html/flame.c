/* The context tree, with the calls from one context to one function joined into a frame. */
#include "profile/context_tree.h"
#include "report/html/parts.h"

/* In place of a function's number. */
#define EVERYTHING (-1)
#define UNKNOWN_CALLERS (-2)

#define SCATTERING 0x9e3779b1U

enum metric {
	METRIC_TIME,
	METRIC_ENTRIES,
	METRIC_BYTES,
	METRIC_LIVE_BYTES,
	METRIC_COUNT
};

struct frame {
	uint32_t parent;
	int32_t function;
	uint64_t own[METRIC_COUNT];
};

struct flame {
	GArray *frames; /* Each comes after its parent; the first is the root. */
	GHashTable *by_call;
	enum quality qualities[METRIC_COUNT];
};

static void flame_done(struct flame *flame)
{
	g_array_unref(flame->frames);
	g_hash_table_unref(flame->by_call);
}

static uint32_t find_frame(struct flame *flame, uint32_t parent, int32_t function)
{
	/* GLib hashes the low half of a pointer alone, and one function can have most frames. */
	void *key = GSIZE_TO_POINTER((uint64_t)parent << 32 | (parent * SCATTERING + function));
	uint32_t frame = GPOINTER_TO_UINT(g_hash_table_lookup(flame->by_call, key));

	if (!frame) {
		frame = flame->frames->len;
		g_array_append_vals(flame->frames,
				    &(struct frame){.parent = parent, .function = function}, 1);
		g_hash_table_insert(flame->by_call, key, GUINT_TO_POINTER(frame));
	}
	return frame;
}

/* A metric is as certain as its least certain part. */
static void add_own(struct flame *flame, uint32_t frame, enum metric metric, uint64_t count,
		    enum quality quality)
{
	uint64_t *own = &g_array_index(flame->frames, struct frame, frame).own[metric];

	*own = saturating_add(*own, count);
	if (count > 0)
		flame->qualities[metric] = MIN(flame->qualities[metric] ?: quality, quality);
}

/* Not exact after a loss, nor in a merge with captures that had no contexts. */
static enum quality entries_quality(const struct report *report, const struct context_tree *tree)
{
	const struct profile *profile = report->profile;
	g_autofree uint64_t *placed = g_new0(uint64_t, report->graph->nodes.all->len);
	bool is_exact = !profile->losses[LOSS_CONTEXT_TREE_FULL];

	context_tree_for_each(context, tree)
		placed[node_number(report, call_graph_node_at(report->graph, context->function))] +=
			context->entries;
	array_for_each(const struct node, node, report->graph->nodes.all) {
		uint64_t entries = placed[node_number(report, node)];

		if (entries > 0)
			is_exact &= node->entries.quality == QUALITY_EXACT &&
				    node->entries.count == entries;
	}
	if (profile->totals[TOTAL_WEIGHTED_CAPTURES])
		return QUALITY_ESTIMATED;
	return is_exact ? QUALITY_EXACT : QUALITY_AT_LEAST;
}

static void add_frames(struct flame *flame, const struct report *report)
{
	const struct profile *profile = report->profile;
	owned(context_tree) tree = context_tree_new(profile, NULL);
	g_autofree uint32_t *frames = g_new0(uint32_t, tree->count + 1);
	enum quality of_entries = entries_quality(report, tree);

	context_tree_for_each(context, tree) {
		const struct node *node = call_graph_node_at(report->graph, context->function);
		uint32_t parent = context->parent ? frames[context_index(tree, context->parent)]
				  : context->is_partial ? find_frame(flame, 0, UNKNOWN_CALLERS)
							: 0;
		uint32_t frame = find_frame(flame, parent, node_number(report, node));

		frames[context_index(tree, context)] = frame;
		add_own(flame, frame, METRIC_TIME, context->ns, QUALITY_ESTIMATED);
		add_own(flame, frame, METRIC_ENTRIES, context->entries, of_entries);
	}
	table_for_each(const struct heap_site, site, &profile->heap_sites) {
		const struct context_node *context = context_tree_find(tree, site->context);
		uint32_t frame = context ? frames[context_index(tree, context)]
					 : find_frame(flame, 0, UNKNOWN_CALLERS);
		enum quality quality =
			heap_site_is_exact(profile, site) ? QUALITY_EXACT : QUALITY_ESTIMATED;

		add_own(flame, frame, METRIC_BYTES, site->bytes, quality);
		add_own(flame, frame, METRIC_LIVE_BYTES, site->live_bytes, quality);
	}
}

static json_t *metric_json(const struct flame *flame, enum metric metric)
{
	static const char *const names[METRIC_COUNT][2] = {
		[METRIC_TIME] = {"User time", "ns"},
		[METRIC_ENTRIES] = {"Entries", "entries"},
		[METRIC_BYTES] = {"Allocated bytes", "bytes"},
		[METRIC_LIVE_BYTES] = {"Bytes still live", "bytes"},
	};
	json_t *own = json_array();

	array_for_each(const struct frame, frame, flame->frames)
		json_array_append_new(own, count_json(frame->own[metric]));
	return json_pack("{s:s, s:s, s:s, s:o}", "name", names[metric][0], "unit", names[metric][1],
			 "quality", quality_name(flame->qualities[metric]), "own", own);
}

json_t *flame_part(const struct report *report)
{
	__attribute__((cleanup(flame_done))) struct flame flame = {
		.frames = array_new(struct frame), .by_call = g_hash_table_new(NULL, NULL)};
	json_t *parents = json_array(), *functions = json_array(), *metrics = json_array();

	g_array_append_vals(flame.frames, &(struct frame){.function = EVERYTHING}, 1);
	add_frames(&flame, report);
	array_for_each(const struct frame, frame, flame.frames) {
		json_array_append_new(parents, json_integer(frame->parent));
		json_array_append_new(functions, json_integer(frame->function));
	}
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (flame.qualities[metric] != QUALITY_NOT_COUNTED)
			json_array_append_new(metrics, metric_json(&flame, metric));
	}

	g_autofree char *coverage = profile_describe_coverage(report->profile, TOTAL_HEAP_CPU_NS);
	return json_pack("{s:o, s:o, s:o, s:s*}", "parents", parents, "functions", functions,
			 "metrics", metrics, "heapCoverage", coverage);
}
