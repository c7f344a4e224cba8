/* Folded stacks, which flame graph tools read: "outer;inner value" on each line. */
#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "formats/stacks/stacks.h"

/* A node of the tree that merges stacks with the same outer frames. */
struct stack_node {
	uint64_t value; /* The sum of the stacks that end at this node. */
	GTree *callees; /* By name; NULL if there are none. */
};

static const struct format_flag flags[] = {
	STACK_ROOT_FLAG,
	{"metric", FLAG_TEXT, offsetof(struct stack_settings, metric),
	 "cpu, samples, calls, alloc_space, alloc_objects, inuse_space or inuse_objects", "NAME"},
	{0},
};

static bool choose_metric(const struct stacks *stacks, enum metric *chosen, GError **error)
{
	const struct stack_settings *settings = stacks->job->settings;
	g_autoptr(GString) present = g_string_new(NULL);

	*chosen = stacks->main_metric;
	if (!settings->metric)
		return true;
	for (*chosen = 0; *chosen < METRIC_COUNT; (*chosen)++) {
		if (!stacks->has[*chosen])
			continue;
		if (g_ascii_strcasecmp(g_strstrip(settings->metric), metric_names[*chosen].name) ==
		    0)
			return true;
		g_string_append_printf(present, "%s%s", present->len ? ", " : "",
				       metric_names[*chosen].name);
	}
	return fail_usage(error, "the profile has no metric '%s'; choose one of: %s",
			  settings->metric, present->str);
}

static const char *frame_name(const struct profile *profile, GHashTable *names, location_t location)
{
	char *name = g_hash_table_lookup(names, GSIZE_TO_POINTER(location));

	if (!name) {
		g_autofree char *raw = profile_name_at(profile, location);

		name = g_strdelimit(text_printable(raw), ";", ':');
		g_hash_table_insert(names, GSIZE_TO_POINTER(location), name);
	}
	return name;
}

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	return strcmp(a, b);
}

static void stack_node_free(void *data)
{
	struct stack_node *tree = data;

	g_clear_pointer(&tree->callees, g_tree_unref);
	g_free(tree);
}

DEFINE_OWNED(stack_node, stack_node_free)

static struct stack_node *callee_named(struct stack_node *caller, const char *name)
{
	caller->callees =
		caller->callees ?: g_tree_new_full(compare_names, NULL, NULL, stack_node_free);

	struct stack_node *callee = g_tree_lookup(caller->callees, name);

	if (!callee) {
		callee = g_new0(struct stack_node, 1);
		g_tree_insert(caller->callees, (char *)name, callee);
	}
	return callee;
}

static void add_stack(struct stack_node *tree, const struct profile *profile, GHashTable *names,
		      const struct stack *stack, uint64_t value)
{
	struct stack_frame frames[MAX_STACK_FRAMES];
	size_t count = stack_frames(profile, stack, frames);

	/*
	 * Without a real stack, the estimated caller is left out: a flame graph would show it as
	 * the outermost frame.
	 */
	for (size_t i = stack->node ? count : 1; i > 0; i--)
		tree = callee_named(tree, frame_name(profile, names, frames[i - 1].at));
	tree->value = saturating_add(tree->value, value);
}

/* `line` has the names down to the caller, each followed by a semicolon. */
static void append_callees(const struct stack_node *caller, GString *line, GString *out)
{
	size_t length = line->len;

	for (GTreeNode *node = caller->callees ? g_tree_node_first(caller->callees) : NULL; node;
	     node = g_tree_node_next(node)) {
		const struct stack_node *callee = g_tree_node_value(node);

		g_string_append(g_string_truncate(line, length), g_tree_node_key(node));
		if (callee->value)
			g_string_append_printf(out, "%s %" PRIu64 "\n", line->str, callee->value);
		append_callees(callee, g_string_append_c(line, ';'), out);
	}
}

static bool write_folded(const struct export_job *job, GString *out, GError **error)
{
	owned(stacks) stacks = stacks_new(job, error);
	g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	owned(stack_node) all = g_new0(struct stack_node, 1);
	g_autoptr(GString) line = g_string_new(NULL);
	enum metric metric;

	if (!stacks || !choose_metric(stacks, &metric, error))
		return false;
	array_for_each(const struct stack, stack, stacks->list) {
		if (stack->values[metric])
			add_stack(all, job->profile, names, stack, stack->values[metric]);
	}
	if (stacks->tree->count == 0)
		log_info("each stack is one function; for their callers, capture with --contexts");
	append_callees(all, line, out);
	return true;
}

const struct format folded_format = {
	.name = "folded",
	.summary = "Stacks as text, for flame graphs",
	.flags = flags,
	.settings_size = sizeof(struct stack_settings),
	.write = write_folded,
};
