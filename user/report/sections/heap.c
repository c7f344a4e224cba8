/* What allocated the most, what was still live at the end, and what finding that out cost. */
#include "report/stack.h"

/*
 * The cost is the hits times the measured cost of one. Above this share of the CPU time, what is
 * left for the program is smaller than that product's error.
 */
#define HIGHEST_MEASURABLE_COST 0.95

enum ranking {
	BY_BYTES,
	BY_LIVE_BYTES,
};

static bool has_heap(const struct profile *profile)
{
	return profile->heap_sites.rows->len > 0 || profile->totals[TOTAL_ALLOCATOR_HITS] > 0;
}

/*
 * The share of the CPU time in which the heap was recorded. Older profiles do not say, and always
 * recorded throughout.
 */
static double recorded_share(const struct profile *profile)
{
	uint64_t ns = profile->totals[TOTAL_HEAP_CPU_NS], all_ns = profile->totals[TOTAL_CPU_NS];

	return ns && ns < all_ns ? ratio(ns, all_ns) : 1;
}

static uint64_t ranked_bytes(const struct heap_site *site, enum ranking ranking)
{
	return ranking == BY_BYTES ? site->bytes : site->live_bytes;
}

static int compare_sites(const void *a, const void *b, void *data)
{
	enum ranking ranking = *(enum ranking *)data;

	return compare_numbers(ranked_bytes(*(void *const *)b, ranking),
			       ranked_bytes(*(void *const *)a, ranking));
}

static GPtrArray *rank_sites(const struct report *report, enum ranking ranking)
{
	GPtrArray *sites = g_ptr_array_new();

	table_for_each(struct heap_site, site, &report->profile->heap_sites) {
		if ((ranking == BY_BYTES ? site->blocks : site->live_blocks) > 0 &&
		    report_includes(report, call_graph_node_at(report->graph, site->at)))
			g_ptr_array_add(sites, site);
	}
	g_ptr_array_sort_with_data(sites, compare_sites, &ranking);
	return sites;
}

static struct heap_site sum_sites(const struct profile *profile)
{
	struct heap_site sum = {0};

	table_for_each(const struct heap_site, site, &profile->heap_sites)
		heap_site_add(&sum, site);
	return sum;
}

static uint64_t mean_lifetime_ns(const struct heap_site *site)
{
	return saturating_round(ratio(site->lifetime_us, site->blocks) * NS_PER_US);
}

/* How many times slower the probes made the program, or 0 if that cannot be told. */
static double slowdown(const struct profile *profile)
{
	double cost = ratio(profile->totals[TOTAL_ALLOCATOR_COST_NS],
			    profile->totals[TOTAL_HEAP_CPU_NS] ?: profile->totals[TOTAL_CPU_NS]);

	return cost < HIGHEST_MEASURABLE_COST ? 1 / (1 - cost) : 0;
}

static struct short_text bytes_text(uint64_t bytes, bool exact)
{
	g_autofree char *size = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
	/* GLib's size has a no-break space, which this makes a plain one. */
	g_autofree char *plain = g_str_to_ascii(size, "C");
	struct short_text result;

	g_snprintf(result.text, sizeof(result.text), "%s%s", exact ? "" : "~", plain);
	return result;
}

static struct short_text blocks_text(uint64_t blocks, bool exact)
{
	return figure_text(&(struct figure){.quality = exact ? QUALITY_EXACT : QUALITY_ESTIMATED,
					    .count = blocks});
}

static void print_sites(const struct report *report, const struct terminal *terminal,
			const struct context_tree *tree, enum ranking ranking)
{
	static const struct column columns[] = {
		{"Bytes", COLUMN_NUMBER},
		{"Blocks", COLUMN_NUMBER},
		{"Samples", COLUMN_EXTRA},
		{"Mean life", COLUMN_EXTRA},
		{"Other CPU", COLUMN_EXTRA},
		{"Allocated at < its callers", COLUMN_TEXT},
		{0},
	};
	g_autoptr(GPtrArray) sites = rank_sites(report, ranking);
	owned(grid) grid = grid_new(columns);
	bool is_all = ranking == BY_BYTES;

	for (size_t i = 0; i < stack_rows(report, sites->len); i++) {
		const struct heap_site *site = sites->pdata[i];
		bool exact = heap_site_is_exact(report->profile, site);

		grid_add(grid, STYLE_PLAIN, bytes_text(ranked_bytes(site, ranking), exact).text);
		grid_add(grid, STYLE_PLAIN,
			 blocks_text(is_all ? site->blocks : site->live_blocks, exact).text);
		grid_add(grid, STYLE_PLAIN, is_all ? format_count(site->samples).text : "");
		grid_add(grid, STYLE_PLAIN,
			 is_all ? format_duration(mean_lifetime_ns(site)).text : "");
		grid_add(grid, STYLE_PLAIN,
			 is_all && site->migrated_blocks
				 ? share_text(ratio(site->migrated_blocks, site->blocks)).text
				 : "");
		grid_add_stack(grid, report, terminal, (struct stack_frame){.at = site->at},
			       context_tree_find(tree, site->context));
	}
	grid_print(grid, terminal);
	print_hidden_stacks(report, terminal, sites->len);
}

static void print_cost(const struct profile *profile, const struct terminal *terminal)
{
	uint64_t hits = profile->totals[TOTAL_ALLOCATOR_HITS];
	uint64_t cost_ns = profile->totals[TOTAL_ALLOCATOR_COST_NS];
	double factor = slowdown(profile);

	terminal_text(terminal, STYLE_PLAIN,
		      "Allocator probes: %s hit%s cost %s, so the target took %s %.2f times its "
		      "usual CPU time%s.",
		      format_count(hits).text, plural(hits), format_duration(cost_ns).text,
		      factor ? "about" : "over", factor ?: 1 / (1 - HIGHEST_MEASURABLE_COST),
		      recorded_share(profile) < 1 ? " while they were in place" : "");
}

static void print(const struct report *report, const struct terminal *terminal)
{
	if (!has_heap(report->profile))
		return;

	owned(context_tree) tree = context_tree_new(report->profile, NULL);
	struct heap_site sum = sum_sites(report->profile);
	bool exact = heap_site_is_exact(report->profile, &sum);
	bool is_partial = recorded_share(report->profile) < 1;

	terminal_heading(terminal, "Allocated%s: %s in %s block%s",
			 is_partial ? " while recorded" : "", bytes_text(sum.bytes, exact).text,
			 blocks_text(sum.blocks, exact).text, plural(sum.blocks));
	print_sites(report, terminal, tree, BY_BYTES);
	print_partial_coverage(report->profile, terminal, TOTAL_HEAP_CPU_NS);
	print_cost(report->profile, terminal);
	terminal_heading(terminal, "Live at the end%s: %s in %s block%s",
			 is_partial ? " of recording" : "", bytes_text(sum.live_bytes, exact).text,
			 blocks_text(sum.live_blocks, exact).text, plural(sum.live_blocks));
	print_sites(report, terminal, tree, BY_LIVE_BYTES);
}

static json_t *blocks_json(const struct profile *profile, const struct heap_site *site)
{
	return json_pack("{s:o, s:b, s:o, s:o, s:o, s:o, s:o, s:o}", "samples",
			 count_json(site->samples), "exact", heap_site_is_exact(profile, site),
			 "blocks", count_json(site->blocks), "bytes", count_json(site->bytes),
			 "live_blocks", count_json(site->live_blocks), "live_bytes",
			 count_json(site->live_bytes), "mean_lifetime_ns",
			 count_json(mean_lifetime_ns(site)), "migrated_blocks",
			 count_json(site->migrated_blocks));
}

static json_t *cpus_json(const struct profile *profile, const struct heap_site *site)
{
	size_t count;
	const struct heap_cpu *rows =
		table_range(&profile->heap_cpus, site->at, site->at + 1, &count);
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++) {
		if (rows[i].context == site->context)
			json_array_append_new(list, json_pack("{s:o, s:o, s:o}", "cpu",
							      count_json(rows[i].cpu), "allocated",
							      count_json(rows[i].allocated),
							      "freed", count_json(rows[i].freed)));
	}
	return list;
}

static json_t *sites_json(const struct report *report, const struct context_tree *tree,
			  enum ranking ranking)
{
	g_autoptr(GPtrArray) sites = rank_sites(report, ranking);
	json_t *list = json_array();

	for (size_t i = 0; i < stack_rows(report, sites->len); i++) {
		const struct heap_site *site = sites->pdata[i];
		json_t *item = blocks_json(report->profile, site);

		json_object_set_new(item, "cpus", cpus_json(report->profile, site));
		json_object_set_new(item, "stack",
				    stack_json(report, (struct stack_frame){.at = site->at},
					       context_tree_find(tree, site->context)));
		json_array_append_new(list, item);
	}
	return list;
}

static void add_json(const struct report *report, json_t *root)
{
	const struct profile *profile = report->profile;

	if (!has_heap(profile))
		return;

	owned(context_tree) tree = context_tree_new(profile, NULL);
	struct heap_site sum = sum_sites(profile);
	json_t *heap = blocks_json(profile, &sum);

	json_object_update_new(
		heap, json_pack("{s:o, s:o, s:o, s:o?, s:o, s:o}", "stacks",
				count_json(profile->heap_sites.rows->len), "probe_hits",
				count_json(profile->totals[TOTAL_ALLOCATOR_HITS]), "probe_cost_ns",
				count_json(profile->totals[TOTAL_ALLOCATOR_COST_NS]), "slowdown",
				slowdown(profile) ? json_real(slowdown(profile)) : NULL,
				"top_allocating", sites_json(report, tree, BY_BYTES), "live_at_end",
				sites_json(report, tree, BY_LIVE_BYTES)));
	json_object_set_new(heap, "recorded_share", json_real(recorded_share(profile)));
	json_object_set_new(root, "heap", heap);
}

const struct section heap_section = {print, add_json};
