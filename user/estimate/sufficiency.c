/*
 * The share of weight in branches that were seen only rarely estimates how much of the program's
 * branching is still unseen (Good-Turing). The records of one sample are not independent, though,
 * so a few samples of one loop must not pass for plenty.
 */
#include "estimate/sufficiency.h"

#include <math.h>

#include "base/units.h"

/* The rare share falls with this power of the time: on LLVM, fivefold in ten times as long. */
#define RARE_DECAY 0.7
/* The advice is a little longer than needed, so that following it works in spite of chance. */
#define MARGIN 1.1

static bool is_rare(const struct sampled_branch *branch)
{
	return branch->records < RARE_RECORDS || branch->samples == 1;
}

static enum verdict judge_counted_edges(const struct profile *profile, const bool *chosen)
{
	pointers_for_each(const struct module, module, profile->modules) {
		if (chosen[module->number] && profile_has_uneven_edges(profile, module))
			return VERDICT_NO_BRANCHES;
	}
	table_for_each(const struct counted_run, run, &profile->counted_runs) {
		if (chosen[location_module(run->start)])
			return VERDICT_EXACT;
	}
	return VERDICT_NO_BRANCHES;
}

static uint64_t missing_cpu_ns(const struct profile *profile, const bool *chosen,
			       const struct sufficiency *so_far)
{
	double factor = MAX((double)FEWEST_SAMPLES / MAX(so_far->samples, 1),
			    pow(so_far->rare_share / MOST_RARE_SHARE, 1 / RARE_DECAY));
	uint64_t sampled_ns = 0;

	pointers_for_each(const struct module, module, profile->modules) {
		if (chosen[module->number])
			sampled_ns = MAX(sampled_ns, module->sampled_ns);
	}
	return CLAMP(sampled_ns * (MARGIN * factor - 1), NS_PER_SECOND, 0x1p62);
}

struct sufficiency sufficiency_of_modules(const struct profile *profile, const bool *chosen)
{
	struct sufficiency result = {.verdict = VERDICT_ENOUGH};
	double weight = 0, rare_weight = 0;

	table_for_each(const struct sampled_time, time, &profile->sampled_times) {
		if (chosen[location_module(time->at)])
			result.samples = saturating_add(result.samples, time->samples);
	}
	table_for_each(const struct sampled_branch, branch, &profile->sampled_branches) {
		if (!chosen[location_module(branch->from)] || branch->kind == BRANCH_RETURN)
			continue;
		weight += branch->weight;
		rare_weight += is_rare(branch) ? branch->weight : 0;
	}
	if (weight == 0) {
		result.verdict = judge_counted_edges(profile, chosen);
		return result;
	}
	result.rare_share = rare_weight / weight;
	if (result.samples < FEWEST_SAMPLES || result.rare_share > MOST_RARE_SHARE) {
		result.verdict = VERDICT_TOO_SHORT;
		result.missing_cpu_ns = missing_cpu_ns(profile, chosen, &result);
	}
	return result;
}

struct sufficiency sufficiency_of_module(const struct profile *profile, const struct module *module)
{
	g_autofree bool *chosen = g_new0(bool, profile->modules->len + 1);

	chosen[module->number] = true;
	return sufficiency_of_modules(profile, chosen);
}

char *sufficiency_advice(const struct sufficiency *sufficiency)
{
	return g_strdup_printf("Capture about %s more of its CPU time, or merge captures.",
			       format_duration(sufficiency->missing_cpu_ns).text);
}
