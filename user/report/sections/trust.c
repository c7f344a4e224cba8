/* How far to trust the profile: whether it is long enough, what was lost, what was not counted. */
#include "estimate/sufficiency.h"
#include "report/section.h"
#include "report/summary.h"

/* The quality of counts is judged by those of this many functions, the most called ones. */
#define MOST_CALLED 50

struct precision {
	unsigned functions, counted;
	double median_ratio; /* The median of high / low among those with a count, or 0. */
};

static int compare_ratios(const void *a, const void *b)
{
	return compare_numbers(*(const double *)a, *(const double *)b);
}

static struct precision measure_precision(const struct report *report)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_copy(report->functions, NULL, NULL);
	struct precision result = {0};
	double ratios[MOST_CALLED];

	sort_nodes(nodes, SORT_ENTRIES);
	pointers_for_each(const struct node, node, nodes) {
		const struct figure *entries = &node->entries;

		if (result.functions == MOST_CALLED || entries->count == 0)
			break;
		result.functions++;
		if (entries->quality == QUALITY_ESTIMATED || entries->quality == QUALITY_EXACT)
			ratios[result.counted++] = (double)entries->high / MAX(entries->low, 1);
	}
	qsort(ratios, result.counted, sizeof(*ratios), compare_ratios);
	if (result.counted)
		result.median_ratio =
			(ratios[(result.counted - 1) / 2] + ratios[result.counted / 2]) / 2;
	return result;
}

/* Judges whether the profile is long enough for the modules that would be optimized. */
static struct sufficiency judge(const struct report *report)
{
	GPtrArray *modules = report->profile->modules;
	g_autofree bool *chosen = g_new0(bool, modules->len + 1);

	pointers_for_each(const struct module, module, modules)
		chosen[module->number] = report_optimizes_module(report, module);
	return sufficiency_of_modules(report->profile, chosen);
}

static char *fitness_text(const struct report *report)
{
	struct sufficiency result = judge(report);

	if (report->profile->wasm_tiers.rows->len > 0 && !report->options.modules)
		return g_strdup("Fit to export as v8-wasm: tiers cover each module's whole life. A "
				"longer capture only improves the call counts.");
	if (result.verdict == VERDICT_EXACT)
		return g_strdup("Fit to optimize with: edges were counted, not sampled.");
	if (result.verdict == VERDICT_NO_BRANCHES)
		return g_strdup("Not fit to optimize with: it holds no branches of the program, or "
				"only those of some captures. Capture a busy target by default, or "
				"with --exact=edges. For a library, give --module.");
	if (result.verdict == VERDICT_ENOUGH)
		return g_strdup_printf("Long enough to optimize with: %s of branching is in "
				       "branches seen under %d times.",
				       share_text(result.rare_share).text, RARE_RECORDS);

	g_autofree char *advice = sufficiency_advice(&result);
	if (result.samples < FEWEST_SAMPLES)
		return g_strdup_printf(
			"Too short to optimize with: the program has %s sample%s, and needs %s. %s",
			format_count(result.samples).text, plural(result.samples),
			format_count(FEWEST_SAMPLES).text, advice);
	return g_strdup_printf("Too short to optimize with: %s of branching is in branches seen "
			       "under %d times, and %.0f%% is the aim. %s",
			       share_text(result.rare_share).text, RARE_RECORDS,
			       100 * MOST_RARE_SHARE, advice);
}

char *trust_verdict(const struct report *report)
{
	g_autofree char *fitness = fitness_text(report);
	struct precision precision = measure_precision(report);
	GString *text = g_string_new(fitness);

	if (precision.functions == 0 || report->graph->ns == 0 ||
	    !call_graph_is_scaled(report->graph))
		return g_string_free(text, FALSE);
	g_string_append_printf(text, " Of the %u most called function%s, %u %s a count",
			       precision.functions, plural(precision.functions), precision.counted,
			       precision.counted == 1 ? "has" : "have");
	if (precision.counted)
		g_string_append_printf(text, "; a typical range spans a factor of %.1f",
				       precision.median_ratio);
	g_string_append_c(text, '.');
	return g_string_free(text, FALSE);
}

char *trust_legend(const struct report *report)
{
	static const char *const meanings[] = {
		[QUALITY_EXACT] = "123 is exact",
		[QUALITY_AT_LEAST] = ">=123 was counted for part of the time",
		[QUALITY_ESTIMATED] =
			"~123 is estimated, and 9 times in 10 the truth is in its range",
		[QUALITY_SHARE] = "1.2% is a share of all sampled calls, too unsure for a count",
		[QUALITY_NOT_COUNTED] = "- was not counted, which is not zero",
	};
	bool occurs[QUALITY_EXACT + 1] = {0}, has_unseen = false;
	GString *legend = g_string_new(NULL);

	for (unsigned i = 0; i < report->functions->len; i++) {
		const struct node *node = report->functions->pdata[i];

		occurs[node->entries.quality] = true;
		if (figure_is_unseen(&node->external_entries))
			has_unseen = true;
		else
			occurs[node->external_entries.quality] = true;
	}
	for (int quality = QUALITY_EXACT; quality >= 0; quality--) {
		if (occurs[quality])
			g_string_append_printf(legend, "%s%s", legend->len ? "; " : "",
					       meanings[quality]);
	}
	if (has_unseen)
		g_string_append(legend, "; unseen means in no sample, which is not never");
	if (report->profile->totals[TOTAL_WEIGHTED_CAPTURES])
		g_string_append(legend, "; inputs were weighted, so no figure is exact");
	return g_string_free(legend, FALSE);
}

void trust_print_losses(const struct profile *profile, const struct terminal *terminal)
{
	for (size_t i = 0; i < LOSS_COUNT; i++) {
		if (profile->losses[i])
			terminal_text(terminal, STYLE_WARM, "Lost: %s %s.",
				      format_count(profile->losses[i]).text, loss_descriptions[i]);
	}
}

static void print_stops(const struct profile *profile, const struct terminal *terminal)
{
	static const struct column columns[] = {
		{"Traces", COLUMN_NUMBER},
		{"Share", COLUMN_NUMBER},
		{"Look-ahead ended as it", COLUMN_NAME},
		{0},
	};
	owned(grid) grid = grid_new(columns);
	double total = 0;

	for (size_t i = 0; i < STOP_REASON_COUNT; i++)
		total += profile->stops[i];
	for (size_t i = 0; i < STOP_REASON_COUNT; i++) {
		if (profile->stops[i] == 0)
			continue;
		grid_add(grid, STYLE_PLAIN, format_count(profile->stops[i]).text);
		grid_add(grid, STYLE_PLAIN, share_text(profile->stops[i] / total).text);
		grid_add(grid, STYLE_PLAIN, stop_descriptions[i]);
	}
	if (total > 0)
		fputc('\n', terminal->out);
	grid_print(grid, terminal);
}

static void print_notes(const struct report *report, const struct terminal *terminal)
{
	static const struct column columns[] = {
		{"Functions", COLUMN_NUMBER},
		{"Not counted in full, because", COLUMN_NAME},
		{0},
	};
	g_autoptr(GTree) counts = g_tree_new((GCompareFunc)g_strcmp0);
	owned(grid) grid = grid_new(columns);

	for (unsigned i = 0; i < report->functions->len; i++) {
		const struct symbol *symbol = ((struct node *)report->functions->pdata[i])->symbol;

		if (symbol && *symbol->note)
			g_tree_insert(
				counts, (char *)symbol->note,
				GSIZE_TO_POINTER(
					GPOINTER_TO_SIZE(g_tree_lookup(counts, symbol->note)) + 1));
	}
	for (GTreeNode *note = g_tree_node_first(counts); note; note = g_tree_node_next(note)) {
		grid_add(grid, STYLE_PLAIN,
			 format_count(GPOINTER_TO_SIZE(g_tree_node_value(note))).text);
		grid_add(grid, STYLE_PLAIN, g_tree_node_key(note));
	}
	if (g_tree_nnodes(counts) > 0)
		fputc('\n', terminal->out);
	grid_print(grid, terminal);
}

size_t trust_uncounted_functions(const struct report *report)
{
	size_t count = 0;

	pointers_for_each(const struct node, node, report->functions)
		count += node->symbol && *node->symbol->note;
	return count;
}

const char *trust_reassurance(const struct report *report)
{
	for (size_t i = 0; i < LOSS_COUNT; i++) {
		if (report->profile->losses[i])
			return NULL;
	}
	if (trust_uncounted_functions(report))
		return NULL;
	return report->profile->totals[TOTAL_VERSION_1_CAPTURES]
		       ? "No loss is known, but format version 1 did not record every kind."
		       : "Nothing was lost.";
}

static void print(const struct report *report, const struct terminal *terminal)
{
	g_autofree char *verdict = trust_verdict(report);
	g_autofree char *legend = trust_legend(report);
	size_t uncounted = trust_uncounted_functions(report);
	const char *reassurance = trust_reassurance(report);

	terminal_heading(terminal, "How far to trust this");
	terminal_text(terminal, STYLE_PLAIN, "%s", verdict);
	trust_print_losses(report->profile, terminal);
	if (uncounted)
		terminal_text(terminal, STYLE_WARM, "Functions not counted in full: %s.",
			      format_count(uncounted).text);
	if (reassurance)
		terminal_text(terminal, STYLE_PLAIN, "%s", reassurance);
	terminal_text(terminal, STYLE_DIM, "%s", legend);
	print_stops(report->profile, terminal);
	print_notes(report, terminal);
}

static void add_json(const struct report *report, json_t *root)
{
	static const char *const names[] = {[VERDICT_NO_BRANCHES] = "no_branches",
					    [VERDICT_TOO_SHORT] = "too_short",
					    [VERDICT_ENOUGH] = "enough",
					    [VERDICT_EXACT] = "exact"};
	const struct profile *profile = report->profile;
	struct sufficiency result = judge(report);
	struct precision precision = measure_precision(report);

	json_object_set_new(root, "losses", counters_json(loss_names, profile->losses, LOSS_COUNT));
	json_object_set_new(root, "stops",
			    counters_json(stop_names, profile->stops, STOP_REASON_COUNT));
	json_object_set_new(
		root, "most_called",
		json_pack("{s:i, s:i, s:o?}", "functions", precision.functions, "with_count",
			  precision.counted, "median_range_ratio",
			  precision.counted ? json_real(precision.median_ratio) : NULL));
	json_object_set_new(root, "sufficiency",
			    json_pack("{s:s, s:o, s:f, s:o}", "verdict", names[result.verdict],
				      "samples", count_json(result.samples), "rare_share",
				      result.rare_share, "missing_cpu_ns",
				      count_json(result.missing_cpu_ns)));
}

const struct section trust_section = {print, add_json};
