/* Folded stacks, which flame graph tools read: "outer;inner value" on each line. */
#include "base/log.h"
#include "base/text.h"
#include "formats/stacks/stacks.h"

static char *metric_option;

static const GOptionEntry options[] = {
	STACK_ROOT_OPTION,
	{"metric", 0, 0, G_OPTION_ARG_FILENAME, &metric_option,
	 "cpu, samples, calls, alloc_space, alloc_objects, inuse_space or inuse_objects", "NAME"},
	G_OPTION_ENTRY_NULL,
};

static bool choose_metric(const struct stacks *stacks, enum metric *chosen, GError **error)
{
	g_autoptr(GString) present = g_string_new(NULL);

	*chosen = stacks->main_metric;
	if (!metric_option)
		return true;
	for (*chosen = 0; *chosen < METRIC_COUNT; (*chosen)++) {
		if (!stacks->has[*chosen])
			continue;
		if (g_ascii_strcasecmp(g_strstrip(metric_option), metric_names[*chosen].name) == 0)
			return true;
		g_string_append_printf(present, "%s%s", present->len ? ", " : "",
				       metric_names[*chosen].name);
	}
	return fail_usage(error, "the profile has no metric '%s'; choose one of: %s", metric_option,
			  present->str);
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

static char *fold(const struct profile *profile, GHashTable *names, const struct stack *stack)
{
	struct stack_frame frames[MAX_STACK_FRAMES];
	size_t count = stack_frames(profile, stack, frames);
	GString *line = g_string_new(NULL);

	/* A lone caller would be drawn as if it were outermost. */
	for (size_t i = stack->node ? count : 1; i > 0; i--) {
		g_string_append(line, frame_name(profile, names, frames[i - 1].at));
		if (i > 1)
			g_string_append_c(line, ';');
	}
	return g_string_free(line, FALSE);
}

static int compare_lines(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	return strcmp(a, b);
}

static gboolean append_line(void *line, void *value, void *out)
{
	g_string_append_printf(out, "%s %zu\n", (char *)line, GPOINTER_TO_SIZE(value));
	return FALSE;
}

static bool write_folded(const struct export_job *job, GString *out, GError **error)
{
	owned(stacks) stacks = stacks_new(job, error);
	g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GTree) lines = g_tree_new_full(compare_lines, NULL, g_free, NULL);
	enum metric metric;

	if (!stacks || !choose_metric(stacks, &metric, error))
		return false;
	array_for_each(const struct stack, stack, stacks->list) {
		if (stack->values[metric] == 0)
			continue;

		char *line = fold(job->profile, names, stack);
		uint64_t before = GPOINTER_TO_SIZE(g_tree_lookup(lines, line));

		g_tree_insert(lines, line,
			      GSIZE_TO_POINTER(saturating_add(before, stack->values[metric])));
	}
	if (stacks->tree->count == 0)
		log_info("each stack is one function; for their callers, capture with --contexts");
	g_tree_foreach(lines, append_line, out);
	return true;
}

const struct format folded_format = {
	.name = "folded",
	.summary = "Stacks as text, for flame graphs",
	.options = options,
	.write = write_folded,
};
