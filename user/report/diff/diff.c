#include "report/diff/diff.h"

#include <math.h>

#include "estimate/sufficiency.h"
#include "report/section.h"
#include "report/summary.h"

/* Less than this would be printed as 0.0%. */
#define SMALLEST_CHANGE 0.0005
#define NOTABLE_UNNAMED_SHARE 0.05

/*
 * People ask where the time went. Optimizers ask where the branches went, and one sample holds
 * hundreds of those, so they give the far steadier score.
 */
struct diff *diff_new(const struct report *before, const struct report *after, enum measure measure,
		      GError **error)
{
	owned(diff) diff = g_new(struct diff, 1);
	bool is_free = measure == MEASURE_BEST;

	*diff = (struct diff){.reports = {before, after}};
	diff->listed = is_free ? comparison_new(diff->reports, MEASURE_TIME, NULL) : NULL;
	if (!diff->listed)
		diff->listed =
			comparison_new(diff->reports, is_free ? MEASURE_ENTRIES : measure, error);
	if (!diff->listed)
		return NULL;
	diff->scored = is_free ? comparison_new(diff->reports, MEASURE_BRANCHES, NULL) : NULL;
	diff->scored = diff->scored ?: diff->listed;
	return g_steal_pointer(&diff);
}

void diff_free(struct diff *diff)
{
	if (diff->scored != diff->listed)
		comparison_free(diff->scored);
	g_clear_pointer(&diff->listed, comparison_free);
	g_free(diff);
}

static bool has_few_samples(const struct comparison *comparison)
{
	for (enum side side = 0; side < SIDES; side++) {
		if (comparison->samples[side] > 0 && comparison->samples[side] < FEWEST_SAMPLES)
			return true;
	}
	return false;
}

static bool lacks_symbols(const struct diff *diff)
{
	/* Within one build, made-up names match as well as any. */
	for (enum side side = 0; side < SIDES; side++) {
		pointers_for_each(const struct node, node, diff->reports[side]->functions) {
			if (node_has_flag(node, SYMBOL_UNNAMED) &&
			    !g_hash_table_contains(diff->reports[!side]->profile->modules_by_id,
						   node->module->id))
				return diff->scored->unnamed_share >= NOTABLE_UNNAMED_SHARE;
		}
	}
	return false;
}

bool diff_require_overlap(const struct diff *diff, double least, GError **error)
{
	const struct comparison *scored = diff->scored;
	const char *cause = "the first profile is stale, so capture a new one";

	if (scored->overlap + 1e-12 >= least)
		return true;
	if (lacks_symbols(diff))
		cause = "stripped code cannot be matched across builds, so keep its symbols";
	else if (1 - scored->noise < least || has_few_samples(scored))
		cause = "the first profile is stale, or so few samples cannot reach that";
	return fail(error, "the overlap of %.2f%% is below %g%%; %s",
		    floor(1e4 * scored->overlap + 1e-6) / 100, 100 * least, cause);
}

const char *diff_whole_name(const struct comparison *comparison)
{
	return comparison->measure == MEASURE_TIME ? "user time"
						   : measure_name(comparison->measure);
}

static void add_range(struct grid *grid, struct range range)
{
	if (range.low < range.high)
		grid_addf(grid, STYLE_DIM, "%.1f-%.1f%%", floor(1000 * range.low) / 10,
			  ceil(1000 * range.high) / 10);
	else
		grid_add(grid, STYLE_DIM, "");
}

static void add_row(struct grid *grid, const struct change *change)
{
	double gain = change_gain(change);

	grid_addf(grid, gain > 0 ? STYLE_HOT : STYLE_COLD, "%+.1f%%", 100 * gain);
	for (enum side side = 0; side < SIDES; side++) {
		grid_add(grid, STYLE_PLAIN, share_text(change->share[side]).text);
		add_range(grid, change->range[side]);
	}
	if (change->module)
		grid_addf(grid, STYLE_PLAIN, "%s [%s]", change->name, change->module);
	else
		grid_add(grid, STYLE_PLAIN, change->name);
}

/* Returns how many functions changed in that direction. */
static size_t print_changes(const struct diff *diff, const struct terminal *terminal, bool hotter)
{
	static const struct column columns[] = {
		{"Change", COLUMN_NUMBER},
		{"Before", COLUMN_NUMBER},
		RANGE_COLUMN,
		{"After", COLUMN_NUMBER},
		RANGE_COLUMN,
		{"Function", COLUMN_NAME},
		{0},
	};
	const struct report *report = diff->reports[BEFORE];
	owned(grid) grid = grid_new(columns);
	size_t count = 0;

	pointers_for_each(const struct change, change, diff->listed->changes) {
		if (change->is_significant &&
		    (hotter ? 1 : -1) * change_gain(change) >= SMALLEST_CHANGE &&
		    count++ < report->options.limit)
			add_row(grid, change);
	}
	if (count > 0)
		terminal_heading(terminal, "%s, as a share of all %s", hotter ? "Hotter" : "Colder",
				 diff_whole_name(diff->listed));
	grid_print(grid, terminal);
	print_hidden_rows(report, terminal, count);
	return count;
}

char *diff_kernel_text(const struct diff *diff)
{
	const struct profile *before = diff->reports[BEFORE]->profile;
	const struct profile *after = diff->reports[AFTER]->profile;

	if (!profile_has_kernel_time(before) || !profile_has_kernel_time(after))
		return NULL;
	return g_strdup_printf("%s of all CPU time before, and %s after",
			       share_text(profile_kernel_share(before)).text,
			       share_text(profile_kernel_share(after)).text);
}

char *diff_symbols_warning(const struct diff *diff)
{
	if (!lacks_symbols(diff))
		return NULL;
	return g_strdup_printf(
		"Code without symbols cannot be matched across builds, which costs %s.",
		share_text(diff->scored->unnamed_share).text);
}

char *diff_chance_note(const struct diff *diff)
{
	if (diff->scored->noise >= SMALLEST_CHANGE)
		return g_strdup_printf(
			"With this many samples, an unchanged program would score about %s.",
			share_text(1 - diff->scored->noise).text);
	if (has_few_samples(diff->scored))
		return g_strdup_printf("A side has under %s samples, so chance lowers the score.",
				       format_count(FEWEST_SAMPLES).text);
	return NULL;
}

static void print_notes(const struct diff *diff, const struct terminal *terminal)
{
	g_autofree char *kernel = diff_kernel_text(diff);
	g_autofree char *symbols = diff_symbols_warning(diff), *chance = diff_chance_note(diff);

	if (kernel)
		terminal_text(terminal, STYLE_PLAIN, "%-8s%s", "Kernel", kernel);
	if (symbols)
		terminal_text(terminal, STYLE_WARM, "%s", symbols);
	if (chance)
		terminal_text(terminal, STYLE_DIM, "%s", chance);
	if (diff->scored->samples[BEFORE] + diff->scored->samples[AFTER] > 0)
		terminal_text(terminal, STYLE_DIM,
			      "Ranges hold the truth 9 times in 10. Changes within them, or that "
			      "chance could explain, are not listed.");
}

void diff_print(const struct diff *diff, const struct terminal *terminal)
{
	terminal_title(terminal, "Overlap: %s, by each function's share of the %s",
		       share_text(diff->scored->overlap).text, diff_whole_name(diff->scored));
	for (enum side side = 0; side < SIDES; side++) {
		g_autofree char *title = summary_title(diff->reports[side]->profile);

		terminal_text(terminal, STYLE_PLAIN, "%-8s%s", side == BEFORE ? "Before" : "After",
			      title);
	}
	print_notes(diff, terminal);

	size_t count = print_changes(diff, terminal, true);
	count += print_changes(diff, terminal, false);
	if (count == 0)
		terminal_heading(terminal, "No function got measurably hotter or colder");
}

static json_t *change_json(const struct change *change)
{
	return json_pack(
		"{s:o, s:o?, s:f, s:f, s:o, s:o, s:f, s:b}", "name", text_json(change->name),
		"module", change->module ? text_json(change->module) : NULL, "before",
		change->share[BEFORE], "after", change->share[AFTER], "before_range",
		range_json(change->range[BEFORE]), "after_range", range_json(change->range[AFTER]),
		"change", change_gain(change), "significant", change->is_significant);
}

static json_t *kernel_share_json(const struct diff *diff, enum side side)
{
	const struct profile *profile = diff->reports[side]->profile;

	return profile_has_kernel_time(profile) ? json_real(profile_kernel_share(profile))
						: json_null();
}

void diff_print_json(const struct diff *diff, FILE *out)
{
	const struct comparison *scored = diff->scored, *listed = diff->listed;
	json_t *functions = json_array();
	json_auto_t *root =
		json_pack("{s:i, s:f, s:s, s:o?, s:s, s:o}", "schema_version", JSON_SCHEMA_VERSION,
			  "overlap", scored->overlap, "overlap_measure",
			  measure_name(scored->measure), "overlap_if_unchanged",
			  scored->measure == MEASURE_TIME ? json_real(1 - scored->noise) : NULL,
			  "measure", measure_name(listed->measure), "functions", functions);

	json_object_set_new(root, "kernel_share",
			    json_pack("{s:o, s:o}", "before", kernel_share_json(diff, BEFORE),
				      "after", kernel_share_json(diff, AFTER)));
	for (size_t i = 0; i < report_rows(diff->reports[BEFORE], listed->changes->len); i++)
		json_array_append_new(functions, change_json(listed->changes->pdata[i]));
	json_dumpf(root, out, JSON_STYLE | JSON_INDENT(1));
	fputc('\n', out);
}
