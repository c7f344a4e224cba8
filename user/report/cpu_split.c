#include "report/cpu_split.h"

static bool is_generated(const struct module *module)
{
	return !module || module_is_generated(module) ||
	       g_str_has_prefix(module->id, WASM_ID_PREFIX);
}

struct cpu_split cpu_split_of(const struct report *report)
{
	struct cpu_split split = {.kernel = profile_kernel_share(report->profile)};
	bool is_optimizable = false;

	array_for_each(const struct node, node, report->graph->nodes.all) {
		if (!node->symbol)
			is_optimizable = report_optimizes_module(report, node->module);
		if (is_optimizable) {
			split.optimizable += node->user_share;
		} else {
			split.other += node->user_share;
			split.has_generated_code |= node->ns && is_generated(node->module);
		}
	}
	return split;
}

const char *cpu_whole_name(const struct profile *profile)
{
	return profile_has_kernel_time(profile) ? "all CPU time" : "the user time";
}

static double measured_share(const struct profile *profile)
{
	return MIN(
		ratio(profile->totals[TOTAL_KERNEL_SAMPLED_CPU_NS], profile->totals[TOTAL_CPU_NS]),
		1);
}

char *cpu_kernel_text(const struct report *report)
{
	const struct profile *profile = report->profile;

	if (!profile_has_kernel_time(profile))
		return report->graph->ns
			       ? g_strdup("not measured, so shares of time are of the user time")
			       : NULL;

	GString *text = g_string_new(NULL);

	g_string_printf(text, "%s of all CPU time", share_text(profile_kernel_share(profile)).text);
	if (measured_share(profile) < 1)
		g_string_append_printf(text, ", going by the %s of it in which that was measured",
				       share_text(measured_share(profile)).text);
	return g_string_free(text, FALSE);
}

char *cpu_layout_text(const struct report *report)
{
	if (report->graph->ns == 0)
		return NULL;

	struct cpu_split split = cpu_split_of(report);
	bool has_choice = report->options.modules != NULL;

	return g_strdup_printf("can touch the %s of %s that is in %s; %s is in %s",
			       share_text(split.optimizable).text, cpu_whole_name(report->profile),
			       has_choice ? "the chosen modules" : "the program",
			       share_text(split.other).text,
			       has_choice		  ? "other modules"
			       : split.has_generated_code ? "libraries and generated code"
							  : "libraries");
}

json_t *cpu_split_json(const struct report *report)
{
	if (!profile_has_kernel_time(report->profile))
		return json_null();

	struct cpu_split split = cpu_split_of(report);

	return json_pack("{s:f, s:f, s:f, s:f}", "optimizable", split.optimizable, "other",
			 split.other, "kernel", split.kernel, "measured",
			 measured_share(report->profile));
}
