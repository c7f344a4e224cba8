/*
 * Conditional branches that nearly always go one way. Without the binary, a branch shows only once
 * it has been taken, so those that never were are missing; they cost the least anyway.
 */
#include "report/section.h"

#define LOPSIDED_SHARE 0.95
#define LONGEST_BRANCH 7 /* Bytes: a prefix, two of opcode, four of distance. */

struct branch {
	struct node *node;
	uint64_t address, target;
	struct figure executions;
	double taken_share;
};

/* Where a sampled run starts or stops covering code. Sums wrap, and their differences are right. */
struct boundary {
	location_t at;
	uint64_t weight, records;
};

static void add_if_lopsided(GArray *branches, const struct branch *branch)
{
	if (figure_is_firm(&branch->executions) &&
	    MAX(branch->taken_share, 1 - branch->taken_share) >= LOPSIDED_SHARE)
		g_array_append_vals(branches, branch, 1);
}

/* The last boundary at or before an instruction holds the runs that went on past it. */
static GArray *sum_runs(const struct profile *profile)
{
	GArray *boundaries = array_new(struct boundary);
	struct boundary sum = {0};

	table_for_each(const struct sampled_run, run, &profile->sampled_runs) {
		struct boundary ends[] = {{run->start, run->weight, run->records},
					  {run->last, -run->weight, -run->records}};

		if (run->start < run->last)
			g_array_append_vals(boundaries, ends, G_N_ELEMENTS(ends));
	}
	g_array_sort(boundaries, compare_leading_keys);
	array_for_each(struct boundary, boundary, boundaries) {
		boundary->weight = sum.weight += boundary->weight;
		boundary->records = sum.records += boundary->records;
	}
	return boundaries;
}

static void add_sampled(const struct report *report, GArray *branches)
{
	g_autoptr(GArray) boundaries = sum_runs(report->profile);
	struct basis basis = {.profile = report->profile};

	table_for_each(const struct sampled_branch, taken, &report->profile->sampled_branches)
		basis.total_weight = saturating_add(basis.total_weight, taken->weight);
	table_for_each(const struct sampled_branch, taken, &report->profile->sampled_branches) {
		if (taken->kind != BRANCH_CONDITIONAL)
			continue;

		struct node *node = call_graph_node_at(report->graph, taken->from);
		struct tally tally = {.weight = taken->weight, .records = taken->records};
		size_t rank = array_rank(boundaries, taken->from);

		if (!report_includes(report, node) || node_has_exact_edges(node))
			continue;
		if (rank > 0) {
			struct boundary passed =
				g_array_index(boundaries, struct boundary, rank - 1);

			tally_add(&tally, &(struct tally){0, passed.weight, passed.records});
		}
		basis.module = node->module;
		add_if_lopsided(branches, &(struct branch){node, location_address(taken->from),
							   location_address(taken->to),
							   figure_from_samples(&tally, &basis),
							   ratio(taken->weight, tally.weight)});
	}
}

static bool falls_through(const struct counted_edge *edge)
{
	return edge->to > edge->from && edge->to - edge->from <= LONGEST_BRANCH;
}

/* A lone edge could as well be a plain jump, so only a pair makes a branch. */
static void add_counted(const struct report *report, GArray *branches)
{
	const struct table *table = &report->profile->counted_edges;

	table_for_each(const struct counted_edge, edge, table) {
		size_t count;
		const struct counted_edge *pair =
			table_range(table, edge->from, edge->from + 1, &count);
		struct node *node = call_graph_node_at(report->graph, edge->from);

		if (count != 2 || edge != pair || !report_includes(report, node) ||
		    !node_has_exact_edges(node) ||
		    !(falls_through(pair) || falls_through(pair + 1)))
			continue;

		const struct counted_edge *taken = falls_through(pair) ? pair + 1 : pair;
		uint64_t total = saturating_add(pair[0].count, pair[1].count);
		add_if_lopsided(branches,
				&(struct branch){node,
						 location_address(taken->from),
						 location_address(taken->to),
						 {.quality = QUALITY_EXACT, .count = total},
						 ratio(taken->count, total)});
	}
}

static int compare_branches(const void *a, const void *b)
{
	return figure_compare(&((const struct branch *)a)->executions,
			      &((const struct branch *)b)->executions);
}

static GArray *collect_branches(const struct report *report)
{
	GArray *branches = array_new(struct branch);

	add_sampled(report, branches);
	add_counted(report, branches);
	g_array_sort(branches, compare_branches);
	return branches;
}

static void print(const struct report *report, const struct terminal *terminal)
{
	static const struct column columns[] = {
		{"Executions", COLUMN_NUMBER},
		{"Taken", COLUMN_NUMBER},
		{"Goes", COLUMN_EXTRA},
		{"Branch", COLUMN_NAME},
		{0},
	};
	g_autoptr(GArray) branches = collect_branches(report);
	owned(grid) grid = grid_new(columns);

	for (size_t i = 0; i < report_rows(report, branches->len); i++) {
		const struct branch *branch = &g_array_index(branches, struct branch, i);

		grid_add_figure(grid, &branch->executions);
		grid_add(grid, STYLE_PLAIN, share_text(branch->taken_share).text);
		grid_add(grid, STYLE_PLAIN, branch->target > branch->address ? "forward" : "back");
		grid_add_site(grid, branch->node, branch->address);
	}
	if (branches->len > 0)
		terminal_heading(terminal, "Lopsided branches");
	grid_print(grid, terminal);
	print_hidden_rows(report, terminal, branches->len);
}

static void add_json(const struct report *report, json_t *root)
{
	g_autoptr(GArray) branches = collect_branches(report);
	json_t *list = json_array();

	for (size_t i = 0; i < report_rows(report, branches->len); i++) {
		const struct branch *branch = &g_array_index(branches, struct branch, i);

		json_array_append_new(list, json_pack("{s:o, s:o, s:o, s:o, s:f}", "function",
						      node_json(branch->node), "address",
						      address_json(branch->address), "target",
						      address_json(branch->target), "executions",
						      figure_json(&branch->executions),
						      "taken_share", branch->taken_share));
	}
	json_object_set_new(root, "lopsided_branches", list);
}

const struct section branches_section = {print, add_json};
