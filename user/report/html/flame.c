/* The flame graph of one profile: its frames, and what each has of every metric. */
#include "report/html/frames.h"
#include "report/html/parts.h"

enum metric {
	METRIC_TIME,
	METRIC_ENTRIES,
	METRIC_BYTES,
	METRIC_LIVE_BYTES,
	METRIC_COUNT
};

G_STATIC_ASSERT(METRIC_COUNT <= FRAME_VALUES);

struct flame {
	struct frames *frames;
	enum quality qualities[METRIC_COUNT];
};

/* A metric is as certain as its least certain part. */
static void add_own(struct flame *flame, uint32_t frame, enum metric metric, uint64_t count,
		    enum quality quality)
{
	add_to(&frames_at(flame->frames, frame)->own[metric], count);
	if (count > 0)
		flame->qualities[metric] = MIN(flame->qualities[metric] ?: quality, quality);
}

/* Entries are not exact after a loss, nor in a merge with captures that had no contexts. */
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

static int32_t number_of(struct node *node, void *report)
{
	return node_number(report, node);
}

static void add_frames(struct flame *flame, const struct report *report)
{
	const struct profile *profile = report->profile;
	owned(context_tree) tree = context_tree_new(profile, NULL);
	g_autofree uint32_t *frames =
		frames_add_contexts(flame->frames, report->graph, tree, number_of, (void *)report);
	enum quality of_entries = entries_quality(report, tree);

	context_tree_for_each(context, tree) {
		uint32_t frame = frames[context_index(tree, context)];

		add_own(flame, frame, METRIC_TIME, context->ns, QUALITY_ESTIMATED);
		add_own(flame, frame, METRIC_ENTRIES, context->entries, of_entries);
	}
	table_for_each(const struct heap_site, site, &profile->heap_sites) {
		const struct context_node *context = context_tree_find(tree, site->context);
		uint32_t frame = context ? frames[context_index(tree, context)]
					 : frames_find(flame->frames, ROOT_FRAME, UNKNOWN_CALLERS);
		enum quality quality =
			heap_site_is_exact(profile, site) ? QUALITY_EXACT : QUALITY_ESTIMATED;

		add_own(flame, frame, METRIC_BYTES, site->bytes, quality);
		add_own(flame, frame, METRIC_LIVE_BYTES, site->live_bytes, quality);
	}
}

static json_t *metric_json(const struct flame *flame, const struct profile *profile,
			   enum metric metric)
{
	static const struct {
		const char *name, *unit;
		enum total recorded; /* The CPU time during which its stacks were recorded. */
	} kinds[METRIC_COUNT] = {
		[METRIC_TIME] = {"User time", "ns", TOTAL_SAMPLED_CONTEXT_CPU_NS},
		[METRIC_ENTRIES] = {"Entries", "entries", TOTAL_EXACT_CONTEXT_CPU_NS},
		[METRIC_BYTES] = {"Allocated bytes", "bytes", TOTAL_HEAP_CPU_NS},
		[METRIC_LIVE_BYTES] = {"Bytes still live", "bytes", TOTAL_HEAP_CPU_NS},
	};
	g_autofree char *coverage = profile_describe_coverage(profile, kinds[metric].recorded);

	return json_pack("{s:s, s:s, s:s, s:s*, s:o}", "name", kinds[metric].name, "unit",
			 kinds[metric].unit, "quality", quality_name(flame->qualities[metric]),
			 "coverage", coverage, "own", frames_own_json(flame->frames, metric));
}

json_t *flame_part(const struct report *report)
{
	owned(frames) frames = frames_new();
	struct flame flame = {.frames = frames};
	json_t *metrics = json_array();

	add_frames(&flame, report);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (flame.qualities[metric] != QUALITY_NOT_COUNTED)
			json_array_append_new(metrics,
					      metric_json(&flame, report->profile, metric));
	}
	return json_pack("{s:o, s:o}", "frames", frames_json(frames), "metrics", metrics);
}
