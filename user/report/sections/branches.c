/*
 * Conditional branches that nearly always go one way. A profile shows a branch once it has gone
 * both ways, or in samples once it has been taken. The rest are found if the binary is at hand.
 */
#include "report/annotator.h"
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

struct search {
	const struct report *report;
	GArray *branches;
	uint64_t total_weight;
	const struct module *module;
	struct binary *binary; /* That module's, or NULL. */
};

static void add_if_lopsided(struct search *search, const struct branch *branch)
{
	if (figure_is_firm(&branch->executions) &&
	    MAX(branch->taken_share, 1 - branch->taken_share) >= LOPSIDED_SHARE)
		g_array_append_vals(search->branches, branch, 1);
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

/* `passed` holds the runs that went on past it. */
static void add_sampled(struct search *search, const struct sampled_branch *taken,
			const struct boundary *passed)
{
	struct node *node = call_graph_node_at(search->report->graph, taken->from);
	struct basis basis = {search->report->profile, node->module,
			      .total_weight = search->total_weight};
	struct tally tally = {.weight = taken->weight, .records = taken->records};

	if (!report_includes(search->report, node) || node_has_exact_edges(node))
		return;
	if (passed)
		tally_add(&tally, &(struct tally){0, passed->weight, passed->records});
	add_if_lopsided(search, &(struct branch){node, location_address(taken->from),
						 location_address(taken->to),
						 figure_from_samples(&tally, &basis),
						 ratio(taken->weight, tally.weight)});
}

static void add_never_taken(struct search *search, const struct boundary *passed, location_t end)
{
	const struct table *taken = &search->report->profile->sampled_branches;
	struct instruction instruction;
	size_t count;

	for (location_t at = passed->at; at < end && decode(search, at, &instruction);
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
	g_autoptr(GArray) boundaries = sum_runs(search->report->profile);
	const struct boundary *first = (void *)boundaries->data;

	table_for_each(const struct sampled_branch, taken, table)
		search->total_weight = saturating_add(search->total_weight, taken->weight);
	table_for_each(const struct sampled_branch, taken, table) {
		size_t rank = array_rank(boundaries, taken->from);

		if (taken->kind == BRANCH_CONDITIONAL)
			add_sampled(search, taken, rank ? &first[rank - 1] : NULL);
	}
	for (size_t i = 0; i + 1 < boundaries->len; i++) {
		if (first[i].records >= FEWEST_FIRM_RECORDS)
			add_never_taken(search, &first[i], first[i + 1].at);
	}
}

static bool falls_through(const struct counted_edge *edge)
{
	return edge->to > edge->from && edge->to - edge->from <= LONGEST_BRANCH;
}

/* 0 unless the edges are those of a branch. A lone one could as well be of a plain jump. */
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
		add_if_lopsided(search, &(struct branch){node,
							 location_address(edge->from),
							 target,
							 {.quality = QUALITY_EXACT, .count = total},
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
