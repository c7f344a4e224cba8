/*
 * Conditional branches that nearly always go one way. A profile shows a branch once it has gone
 * both ways, or in samples once it has been taken. The rest are found if the binary is at hand.
 */
#include "estimate/range_sums.h"
#include "report/annotator.h"
#include "report/section.h"

#define LOPSIDED_SHARE 0.95
#define LONGEST_BRANCH 7 /* In bytes: a prefix, two of opcode and four of distance. */

struct branch {
	struct node *node;
	uint64_t address, target;
	struct figure executions;
	double taken_share;
};

struct search {
	const struct report *report;
	GArray *branches;
	double sampled_branches; /* How many branches all samples stand for. */
	const struct module *module;
	struct binary *binary; /* The file of that module, or NULL. */
};

static void add_if_lopsided(struct search *search, const struct branch *branch)
{
	if (figure_is_firm(&branch->executions) &&
	    MAX(branch->taken_share, 1 - branch->taken_share) >= LOPSIDED_SHARE)
		g_array_append_vals(search->branches, branch, 1);
}

/*
 * Lists the addresses where sampled runs start or end, in order. All code between two neighbours is
 * covered by the same runs, so one sum for each will do.
 */
static GArray *find_boundaries(const struct profile *profile)
{
	GArray *boundaries = array_new(location_t);

	table_for_each(const struct sampled_run, run, &profile->sampled_runs) {
		if (run->start < run->last) {
			g_array_append_val(boundaries, run->start);
			g_array_append_val(boundaries, run->last);
		}
	}
	array_sort_unique(boundaries);
	return boundaries;
}

/*
 * Sums up, for each boundary, the runs that go on past it. That is how often a branch up to the
 * next boundary was not taken.
 */
static struct range_sums *sum_runs(const struct estimator *estimator, GArray *boundaries)
{
	struct range_sums *sums = range_sums_new(boundaries->len);

	table_for_each(const struct sampled_run, run, &estimator_profile(estimator)->sampled_runs) {
		struct sampled sampled = sampled_of_run(estimator_rates(estimator), run);

		if (run->start < run->last)
			range_sums_add(sums, array_rank(boundaries, run->start) - 1,
				       array_rank(boundaries, run->last) - 1, &sampled);
	}
	return sums;
}

/* Locations are asked for in order, so one binary is open at a time. */
static bool decode(struct search *search, location_t at, struct instruction *instruction)
{
	const struct module *module = profile_module(search->report->profile, location_module(at));

	if (module != search->module) {
		g_clear_pointer(&search->binary, binary_free);
		search->module = module;
		search->binary =
			module ? annotator_open_binary(search->report->annotator, module, NULL)
			       : NULL;
	}
	return search->binary &&
	       instruction_decode(search->binary, location_address(at), instruction);
}

/* `passed` holds the runs that went on past the branch, and so did not take it. */
static void add_sampled(struct search *search, const struct sampled_branch *taken,
			const struct sampled *passed)
{
	const struct estimator *estimator = search->report->graph->estimator;
	struct node *node = call_graph_node_at(search->report->graph, taken->from);

	if (!report_includes(search->report, node) || node_has_exact_edges(node))
		return;

	struct sampled both = sampled_of_branch(estimator_rates(estimator), taken);
	if (passed) {
		sampled_add(&both, passed);
		both = sampled_at(estimator_rates(estimator), &both, taken->from);
	}

	struct figure executions = estimate_sampled(estimator, &both, node->module);
	add_if_lopsided(search, &(struct branch){node, location_address(taken->from),
						 location_address(taken->to),
						 figure_among(executions, search->sampled_branches),
						 ratio(taken->weight, both.weight)});
}

static void add_never_taken(struct search *search, const struct sampled *passed, location_t start,
			    location_t end)
{
	const struct table *taken = &search->report->profile->sampled_branches;
	struct instruction instruction;
	size_t count;

	for (location_t at = start; at < end && decode(search, at, &instruction);
	     at += instruction.length) {
		if (instruction.transfer == TRANSFER_CONDITIONAL &&
		    !table_range(taken, at, at + 1, &count))
			add_sampled(search,
				    &(struct sampled_branch){.from = at, .to = instruction.target},
				    passed);
	}
}

static void search_samples(struct search *search)
{
	const struct table *table = &search->report->profile->sampled_branches;
	const struct estimator *estimator = search->report->graph->estimator;
	g_autoptr(GArray) boundaries = find_boundaries(search->report->profile);
	const location_t *places = (void *)boundaries->data;
	owned(range_sums) sums = sum_runs(estimator, boundaries);
	const struct sampled *passed = range_sums_totals(sums);

	table_for_each(const struct sampled_branch, taken, table) {
		struct sampled sampled = sampled_of_branch(estimator_rates(estimator), taken);

		search->sampled_branches += estimate_count(
			estimator, &sampled,
			profile_module(search->report->profile, location_module(taken->from)));
	}
	table_for_each(const struct sampled_branch, taken, table) {
		size_t rank = array_rank(boundaries, taken->from);

		if (taken->kind == BRANCH_CONDITIONAL)
			add_sampled(search, taken, rank ? &passed[rank - 1] : NULL);
	}
	for (size_t i = 0; i + 1 < boundaries->len; i++) {
		if (passed[i].records >= FEWEST_FIRM_RECORDS)
			add_never_taken(search, &passed[i], places[i], places[i + 1]);
	}
}

static bool falls_through(const struct counted_edge *edge)
{
	return edge->to > edge->from && edge->to - edge->from <= LONGEST_BRANCH;
}

/*
 * Returns the target of the conditional branch that these edges leave, or 0 if they leave none. A
 * single edge could also be a plain jump's, so only the code can tell then.
 */
static uint64_t branch_target(struct search *search, const struct counted_edge *edges, size_t count)
{
	struct instruction instruction;

	if (decode(search, edges->from, &instruction))
		return instruction.transfer == TRANSFER_CONDITIONAL ? instruction.target : 0;
	if (count != 2 || !(falls_through(edges) || falls_through(edges + 1)))
		return 0;
	return location_address(edges[falls_through(edges)].to);
}

static void search_counts(struct search *search)
{
	const struct table *table = &search->report->profile->counted_edges;

	table_for_each(const struct counted_edge, edge, table) {
		size_t count;
		const struct counted_edge *edges =
			table_range(table, edge->from, edge->from + 1, &count);
		struct node *node = call_graph_node_at(search->report->graph, edge->from);

		if (edge != edges || !report_includes(search->report, node) ||
		    !node_has_exact_edges(node))
			continue;

		uint64_t target = branch_target(search, edges, count), total = 0, taken = 0;
		for (size_t i = 0; target && i < count; i++) {
			total = saturating_add(total, edges[i].count);
			taken += location_address(edges[i].to) == target ? edges[i].count : 0;
		}
		add_if_lopsided(search,
				&(struct branch){node, location_address(edge->from), target,
						 estimate_counted(search->report->graph->estimator,
								  total, true),
						 ratio(taken, total)});
	}
}

static int compare_branches(const void *a, const void *b)
{
	return figure_compare(&((const struct branch *)a)->executions,
			      &((const struct branch *)b)->executions);
}

static GArray *collect_branches(const struct report *report)
{
	struct search search = {report, .branches = array_new(struct branch)};

	search_samples(&search);
	search_counts(&search);
	binary_cleanup(&search.binary);
	g_array_sort(search.branches, compare_branches);
	return search.branches;
}

static void print(const struct report *report, const struct terminal *terminal)
{
	static const struct column columns[] = {
		{"Executions", COLUMN_NUMBER}, RANGE_COLUMN,
		{"Taken", COLUMN_NUMBER},      {"Goes", COLUMN_EXTRA},
		{"Branch", COLUMN_NAME},       {0},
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
