/* The hottest calling contexts, and how much of the program the tree holds. */
#include "report/stack.h"

/* How much of the profile has whole stacks, in samples if there are any, and else in entries. */
struct coverage {
	double complete, outside_roots;
};

static bool is_sampled(const struct context_tree *tree)
{
	return tree->samples > 0;
}

static bool has_contexts(const struct profile *profile)
{
	return profile->context_times.rows->len > 0 || profile->context_entries.rows->len > 0;
}

static struct coverage measure_coverage(const struct context_tree *tree)
{
	double all = is_sampled(tree) ? tree->samples : tree->entries, outside = 0;
	double partial = is_sampled(tree) ? tree->partial_samples : tree->partial_entries;

	context_tree_for_each(node, tree) {
		if (!node->root)
			outside += is_sampled(tree) ? node->samples : node->entries;
	}
	return (struct coverage){ratio(all - partial, all), ratio(outside, all)};
}

static int compare_heat(const void *a, const void *b)
{
	const struct context_node *left = *(void *const *)a, *right = *(void *const *)b;

	return compare_numbers(right->ns, left->ns)
		       ?: compare_numbers(right->entries, left->entries);
}

static GPtrArray *hottest(const struct report *report, const struct context_tree *tree)
{
	GPtrArray *nodes = g_ptr_array_new();

	context_tree_for_each(node, tree) {
		if (node->root && (node->ns || node->entries) &&
		    report_includes(report, call_graph_node_at(report->graph, node->function)))
			g_ptr_array_add(nodes, node);
	}
	g_ptr_array_sort(nodes, compare_heat);
	return nodes;
}

static void print_coverage(const struct context_tree *tree, const struct terminal *terminal)
{
	const uint64_t *losses = tree->profile->losses;
	struct coverage coverage = measure_coverage(tree);
	const char *unit = is_sampled(tree) ? "samples" : "entries";

	terminal_text(terminal, STYLE_PLAIN, "%s context%s; %s of %s %s have a complete stack.",
		      format_count(tree->count).text, plural(tree->count),
		      share_text(coverage.complete).text,
		      format_count(is_sampled(tree) ? tree->samples : tree->entries).text, unit);
	print_partial_coverage(tree->profile, terminal, TOTAL_SAMPLED_CONTEXT_CPU_NS);
	print_partial_coverage(tree->profile, terminal, TOTAL_EXACT_CONTEXT_CPU_NS);
	if (tree->has_chosen_roots)
		terminal_text(terminal, STYLE_PLAIN, "%s of the %s are below no chosen root.",
			      share_text(coverage.outside_roots).text, unit);
	if (losses[LOSS_CONTEXT_TREE_FULL])
		terminal_text(terminal, STYLE_WARM, "Did not fit: %s %s.",
			      format_count(losses[LOSS_CONTEXT_TREE_FULL]).text,
			      loss_descriptions[LOSS_CONTEXT_TREE_FULL]);
	if (losses[LOSS_STACK_BUFFER_FULL])
		terminal_text(terminal, STYLE_WARM, "Lost: %s %s.",
			      format_count(losses[LOSS_STACK_BUFFER_FULL]).text,
			      loss_descriptions[LOSS_STACK_BUFFER_FULL]);
}

static void grid_add_share(struct grid *grid, uint64_t ns, uint64_t all_ns)
{
	grid_add(grid, heat_style(ratio(ns, all_ns)), ns ? share_text(ratio(ns, all_ns)).text : "");
}

static void print(const struct report *report, const struct terminal *terminal)
{
	static const struct column columns[] = {
		{"Time", COLUMN_NUMBER},
		{"With callees", COLUMN_EXTRA},
		{"Entries", COLUMN_NUMBER},
		{"Function < its callers", COLUMN_TEXT},
		{0},
	};

	if (!has_contexts(report->profile))
		return;

	owned(context_tree) tree = context_tree_new(report->profile, NULL);
	g_autoptr(GPtrArray) nodes = hottest(report, tree);
	owned(grid) grid = grid_new(columns);

	for (size_t i = 0; i < stack_rows(report, nodes->len); i++) {
		const struct context_node *node = nodes->pdata[i];

		grid_add_share(grid, node->ns, tree->ns);
		grid_add_share(grid, node->total_ns, tree->ns);
		grid_add(grid, STYLE_PLAIN, node->entries ? format_count(node->entries).text : "");
		grid_add_stack(grid, report, terminal, (struct stack_frame){node->function, true},
			       node);
	}
	terminal_heading(terminal, "Calling contexts, by %s",
			 tree->ns ? "own time, as a share of the user time in stacks" : "entries");
	grid_print(grid, terminal);
	print_hidden_stacks(report, terminal, nodes->len);
	print_coverage(tree, terminal);
}

static json_t *context_json(const struct report *report, const struct context_tree *tree,
			    const struct context_node *node)
{
	return json_pack("{s:o, s:o?, s:o?, s:o?, s:o}", "samples", count_json(node->samples),
			 "time_share", tree->ns ? json_real(ratio(node->ns, tree->ns)) : NULL,
			 "total_time_share",
			 tree->ns ? json_real(ratio(node->total_ns, tree->ns)) : NULL, "entries",
			 node->entries ? count_json(node->entries) : NULL, "stack",
			 stack_json(report, (struct stack_frame){node->function, true}, node));
}

static void add_json(const struct report *report, json_t *root)
{
	if (!has_contexts(report->profile))
		return;

	const uint64_t *losses = report->profile->losses;
	owned(context_tree) tree = context_tree_new(report->profile, NULL);
	g_autoptr(GPtrArray) nodes = hottest(report, tree);
	struct coverage coverage = measure_coverage(tree);
	json_t *list = json_array();

	for (size_t i = 0; i < stack_rows(report, nodes->len); i++)
		json_array_append_new(list, context_json(report, tree, nodes->pdata[i]));
	json_object_set_new(root, "contexts",
			    json_pack("{s:o, s:o, s:o, s:f, s:f, s:o, s:o, s:o}", "count",
				      count_json(tree->count), "samples", count_json(tree->samples),
				      "entries", count_json(tree->entries), "complete_share",
				      coverage.complete, "outside_roots_share",
				      coverage.outside_roots, "unplaced_entries",
				      count_json(losses[LOSS_CONTEXT_TREE_FULL]), "lost_samples",
				      count_json(losses[LOSS_STACK_BUFFER_FULL]), "hottest", list));
}

const struct section contexts_section = {print, add_json};
