#include "report/diff/comparison.h"

#include <math.h>

#include "estimate/share.h"
#include "report/diff/names.h"

/* In standard errors. Among thousands of functions, many would exceed the usual 2 by chance. */
#define SIGNIFICANT_DISTANCE 4

const char *measure_name(enum measure measure)
{
	static const char *const names[] = {[MEASURE_BRANCHES] = "branches",
					    [MEASURE_TIME] = "time",
					    [MEASURE_ENTRIES] = "entries"};

	return names[measure];
}

bool parse_measure(const char *text, enum measure *measure, GError **error)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(text));

	for (*measure = 0; *measure < MEASURE_BEST; (*measure)++) {
		if (g_ascii_strcasecmp(trimmed, measure_name(*measure)) == 0)
			return true;
	}
	return fail_usage(error, "cannot compare by '%s'; choose time, branches or entries", text);
}

static void change_free(void *data)
{
	struct change *change = data;

	g_free(change->name);
	g_free(change->module);
	g_free(change);
}

static struct change *find_change(struct comparison *comparison, GHashTable *by_name,
				  struct node *node)
{
	g_autofree char *name = lasting_name(node), *module = lasting_module(node);
	g_autofree char *key = lasting_key(name, module);
	struct change *change = g_hash_table_lookup(by_name, key);

	if (!change) {
		change = g_new(struct change, 1);
		*change = (struct change){g_steal_pointer(&name), g_steal_pointer(&module),
					  .is_known = {true, true},
					  .is_unnamed = node_has_flag(node, SYMBOL_UNNAMED)};
		g_hash_table_insert(by_name, g_steal_pointer(&key), change);
		g_ptr_array_add(comparison->changes, change);
	}
	return change;
}

static double amount(const struct node *node, enum measure measure)
{
	return measure == MEASURE_TIME	     ? node->ns
	       : measure == MEASURE_BRANCHES ? node->branch_weight
					     : node->entries.count;
}

/* The lasting names of the modules that it could see into, or NULL if samples saw into all. */
static GHashTable *watched_modules(const struct report *report)
{
	if (report->graph->ns > 0)
		return NULL;

	GHashTable *modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	pointers_for_each(const struct node, node, report->functions) {
		if (node->probed)
			g_hash_table_add(modules, lasting_module(node) ?: g_strdup(""));
	}
	return modules;
}

/* A function whose probe was refused, for example, has no count although it may have run. */
static bool escaped_counting(const struct report *report, const struct node *node)
{
	return report->graph->ns == 0 && node->entries.quality == QUALITY_NOT_COUNTED &&
	       !node_has_flag(node, SYMBOL_COLD_PART);
}

/* Shares and their ranges hold plain amounts until share_out() divides them. */
static void add_side(struct comparison *comparison, GHashTable *by_name,
		     const struct report *report, enum side side)
{
	pointers_for_each(struct node, node, report->functions) {
		struct change *change = find_change(comparison, by_name, node);

		change->share[side] += amount(node, comparison->measure);
		if (comparison->measure == MEASURE_ENTRIES) {
			change->range[side].low += node->entries.low;
			change->range[side].high += node->entries.high;
		}
		change->samples[side] = saturating_add(change->samples[side], node->samples);
		change->is_known[side] &= !escaped_counting(report, node);
		comparison->samples[side] += node->samples;
	}
}

/* What one side did not measure is not zero there, so it is left out of both. */
static void keep_comparable(struct comparison *comparison, const struct report *report,
			    enum side side)
{
	g_autoptr(GHashTable) watched = watched_modules(report);

	for (unsigned i = comparison->changes->len; i-- > 0;) {
		const struct change *change = comparison->changes->pdata[i];

		if (!change->is_known[side] ||
		    (watched && !g_hash_table_contains(watched, change->module ?: "")) ||
		    (change->share[BEFORE] == 0 && change->share[AFTER] == 0))
			g_ptr_array_remove_index_fast(comparison->changes, i);
	}
}

static bool share_out(struct comparison *comparison, enum side side, GError **error)
{
	bool is_sampled = comparison->measure != MEASURE_ENTRIES;
	double total = 0;

	pointers_for_each(const struct change, change, comparison->changes)
		total += change->share[side];
	if (total == 0)
		return fail(error, "the %s profile has no %s%s to compare; %s",
			    side == BEFORE ? "first" : "second", is_sampled ? "sampled " : "",
			    measure_name(comparison->measure),
			    is_sampled ? "try --by entries" : "capture a target that is busy");
	pointers_for_each(struct change, change, comparison->changes) {
		change->share[side] /= total;
		change->range[side].low /= total;
		change->range[side].high /= total;
	}
	return true;
}

/* The mean of |X - np| for a binomial X, by de Moivre's formula. */
static double mean_deviation(double n, double p)
{
	double above = floor(n * p) + 1;

	/* The difference of large logarithms loses its digits, and the normal limit is close. */
	if (n > 1e6)
		return sqrt(2 * n * p * (1 - p) / G_PI);
	return 2 * above *
	       exp(lgamma(n + 1) - lgamma(above + 1) - lgamma(n - above + 1) + above * log(p) +
		   (n - above + 1) * log1p(-p));
}

static double square(double number)
{
	return number * number;
}

/*
 * Entries have the estimator's ranges, unless none were seen. A share is also as unsure as the rest
 * of its whole, whose errors partly cancel each other.
 */
static void finish_ranges(struct comparison *comparison, enum side side)
{
	double all_below = 0, all_above = 0;

	pointers_for_each(const struct change, change, comparison->changes) {
		all_below += square(change->share[side] - change->range[side].low);
		all_above += square(change->range[side].high - change->share[side]);
	}
	pointers_for_each(struct change, change, comparison->changes) {
		struct range *range = &change->range[side];
		double share = change->share[side];
		double below = sqrt(MAX(all_below - square(share - range->low), 0));
		double above = sqrt(MAX(all_above - square(range->high - share), 0));

		if (range->high == 0) {
			*range = share_range(share, comparison->samples[side]);
			continue;
		}
		range->low = MIN(ratio(range->low, 1 + (range->low - share) + above), share);
		range->high =
			CLAMP(ratio(range->high, 1 + (range->high - share) - below), share, 1);
	}
}

static double log_likelihood_term(double share, double expected)
{
	return share > 0 && expected > 0 ? share * log(share / expected) : 0;
}

/*
 * Standard errors overrate a function that has a sample or two in a short profile and none in a
 * long one. The G-test does not, and with many samples it gives the same distance.
 */
static double likelihood_distance(const double share[SIDES], const double samples[SIDES],
				  double common)
{
	double statistic = 0;

	for (enum side side = 0; side < SIDES; side++)
		statistic += 2 * samples[side] *
			     (log_likelihood_term(share[side], common) +
			      log_likelihood_term(1 - share[side], 1 - common));
	return sqrt(MAX(statistic, 0));
}

static bool lie_apart(const struct range ranges[SIDES])
{
	return ranges[BEFORE].high < ranges[AFTER].low || ranges[AFTER].high < ranges[BEFORE].low;
}

/*
 * Had nothing changed, each sample would fall to a side by chance alone. That is exact for time.
 * One sample spreads its branches and entries over many functions, so there it errs on the safe
 * side.
 */
bool shares_differ(const double share[SIDES], const struct range range[SIDES],
		   const double samples[SIDES])
{
	double share_per_sample = ratio(1, samples[BEFORE]) + ratio(1, samples[AFTER]);
	double common =
		samples[BEFORE] && samples[AFTER]
			? (share[BEFORE] * samples[BEFORE] + share[AFTER] * samples[AFTER]) /
				  (samples[BEFORE] + samples[AFTER])
			: (share[BEFORE] + share[AFTER]) / 2;

	if (samples[BEFORE] && samples[AFTER] &&
	    likelihood_distance(share, samples, common) <= SIGNIFICANT_DISTANCE)
		return false;
	return lie_apart(range) &&
	       fabs(share[AFTER] - share[BEFORE]) >
		       SIGNIFICANT_DISTANCE * sqrt(common * MAX(1 - common, 0) * share_per_sample);
}

static void judge(struct comparison *comparison, struct change *change)
{
	const double *samples = comparison->samples;
	double all = samples[BEFORE] + samples[AFTER];
	double share_per_sample = ratio(1, samples[BEFORE]) + ratio(1, samples[AFTER]);
	double own = (double)change->samples[BEFORE] + change->samples[AFTER];

	change->is_significant = shares_differ(change->share, change->range, samples);
	comparison->overlap += MIN(change->share[BEFORE], change->share[AFTER]);
	if (change->is_unnamed && (change->share[BEFORE] == 0 || change->share[AFTER] == 0))
		comparison->unnamed_share += fabs(change_gain(change)) / 2;
	if (comparison->measure == MEASURE_TIME && own > 0 && samples[BEFORE] > 0 &&
	    samples[BEFORE] < all)
		comparison->noise +=
			mean_deviation(own, samples[BEFORE] / all) * share_per_sample / 2;
}

static int compare_changes(const void *a, const void *b)
{
	const struct change *left = *(struct change *const *)a, *right = *(struct change *const *)b;

	return compare_numbers(fabs(change_gain(right)), fabs(change_gain(left)))
		       ?: strcmp(left->name, right->name) ?: g_strcmp0(left->module, right->module);
}

struct comparison *comparison_new(const struct report *const reports[SIDES], enum measure measure,
				  GError **error)
{
	g_autoptr(GHashTable) by_name =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	owned(comparison) comparison = g_new0(struct comparison, 1);

	comparison->measure = measure;
	comparison->changes = g_ptr_array_new_with_free_func(change_free);
	for (enum side side = 0; side < SIDES; side++)
		add_side(comparison, by_name, reports[side], side);
	if (!share_out(comparison, BEFORE, error) || !share_out(comparison, AFTER, error))
		return NULL;
	for (enum side side = 0; side < SIDES; side++)
		keep_comparable(comparison, reports[side], side);
	if (!share_out(comparison, BEFORE, NULL) || !share_out(comparison, AFTER, NULL))
		return fail_null(error, "the profiles counted no module in common; capture both "
					"with the same --module");
	for (enum side side = 0; side < SIDES; side++)
		finish_ranges(comparison, side);
	pointers_for_each(struct change, change, comparison->changes)
		judge(comparison, change);
	/* Rounding errors must not make equal profiles fail --min-overlap 100%. */
	comparison->overlap = round(comparison->overlap * 1e9) / 1e9;
	comparison->noise = MIN(comparison->noise, 1);
	g_ptr_array_sort(comparison->changes, compare_changes);
	return g_steal_pointer(&comparison);
}

void comparison_free(struct comparison *comparison)
{
	g_ptr_array_unref(comparison->changes);
	g_free(comparison);
}
