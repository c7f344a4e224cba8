/* What was captured, how, and at what cost. */
#include "report/summary.h"

#include "base/text.h"
#include "profile/context_tree.h"
#include "report/cpu_split.h"
#include "report/route.h"
#include "report/section.h"

#define MOST_COMMANDS_SHOWN 3
#define LABEL_WIDTH 13

char *summary_commands(const struct profile *profile)
{
	GPtrArray *commands = profile->commands;
	GString *text = g_string_new(commands->len ? NULL : "an unnamed process");

	for (unsigned i = 0; i < MIN(commands->len, MOST_COMMANDS_SHOWN); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "", (char *)commands->pdata[i]);
	if (commands->len > MOST_COMMANDS_SHOWN)
		g_string_append_printf(text, " and %u more", commands->len - MOST_COMMANDS_SHOWN);
	return g_string_free(text, FALSE);
}

char *summary_title(const struct profile *profile)
{
	const uint64_t *totals = profile->totals;
	g_autofree char *commands = summary_commands(profile);
	GString *title = g_string_new(NULL);

	g_string_printf(title, "%s: %s of CPU time in %s", commands,
			format_duration(totals[TOTAL_CPU_NS]).text,
			format_duration(totals[TOTAL_WALL_NS]).text);
	if (totals[TOTAL_CAPTURES] > 1)
		g_string_append_printf(title, ", from %s captures",
				       format_count(totals[TOTAL_CAPTURES]).text);
	return g_string_free(title, FALSE);
}

/* The cost of a hit is an estimate, which can be too high. */
double summary_overhead(const struct profile *profile)
{
	return MIN(ratio(profile_cost_ns(profile), profile->totals[TOTAL_CPU_NS]), 1);
}

/* Takes over the text, and adds nothing if that is NULL. */
static void add_fact(GPtrArray *facts, const char *label, char *text)
{
	if (!text)
		return;
	g_ptr_array_add(facts, g_strdup(label));
	g_ptr_array_add(facts, text);
}

static char *time_text(uint64_t ns)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(ns / NS_PER_SECOND);

	return g_date_time_format(time, "%Y-%m-%d %H:%M:%S UTC");
}

static char *samples_text(const uint64_t *totals)
{
	uint64_t lookahead = totals[TOTAL_LOOKAHEAD_SAMPLES];
	uint64_t hardware = totals[TOTAL_HARDWARE_SAMPLES];

	if (!lookahead && !hardware)
		return g_strdup("none");
	return g_strdup_printf("%s, with %s branch records from %s",
			       format_count(saturating_add(lookahead, hardware)).text,
			       format_count(totals[TOTAL_BRANCH_RECORDS]).text,
			       !hardware   ? "look-ahead"
			       : lookahead ? "look-ahead and the CPU"
					   : "the CPU");
}

static char *probes_text(const uint64_t *totals)
{
	GString *text = g_string_new(totals[TOTAL_PROBES] ? NULL : "none");

	if (totals[TOTAL_PROBES])
		g_string_printf(text, "%s, with %s hit%s", format_count(totals[TOTAL_PROBES]).text,
				format_count(totals[TOTAL_PROBE_HITS]).text,
				plural(totals[TOTAL_PROBE_HITS]));
	if (totals[TOTAL_RETIRED_PROBES])
		g_string_append_printf(text, "; %s retired early",
				       format_count(totals[TOTAL_RETIRED_PROBES]).text);
	return g_string_free(text, FALSE);
}

static char *breakpoints_text(const uint64_t *totals)
{
	uint64_t hits = totals[TOTAL_BREAKPOINT_HITS];

	return hits ? g_strdup_printf("%s hit%s, to measure the scale", format_count(hits).text,
				      plural(hits))
		    : NULL;
}

char *summary_missing_scale(const struct report *report)
{
	const struct profile *profile = report->profile;

	if (call_graph_is_scaled(report->graph) || profile->sampled_branches.rows->len == 0)
		return NULL;
	return g_strdup_printf(
		"none, so samples give shares and not counts: %s",
		profile->totals[TOTAL_BREAKPOINT_HITS] || profile->totals[TOTAL_PROBE_HITS]
			? "too few sampled calls were also counted"
			: "no breakpoint, probe or counter of the program's counted a call");
}

GPtrArray *summary_facts(const struct report *report)
{
	const struct profile *profile = report->profile;
	GPtrArray *facts = g_ptr_array_new_with_free_func(g_free);
	const uint64_t *totals = profile->totals;

	if (profile->start_time_ns)
		add_fact(facts, "Started", time_text(profile->start_time_ns));
	if (profile->end_time_ns && totals[TOTAL_CAPTURES] > 1)
		add_fact(facts, "Ended", time_text(profile->end_time_ns));
	add_fact(facts, "Samples", samples_text(totals));
	add_fact(facts, "Breakpoints", breakpoints_text(totals));
	add_fact(facts, "Probes", probes_text(totals));
	add_fact(facts, "Scale", summary_missing_scale(report));
	add_fact(facts, "Heap", profile_describe_coverage(profile, TOTAL_HEAP_CPU_NS));
	add_fact(facts, "Overhead",
		 g_strdup_printf("about %s of the target's CPU time; bpfprof itself used %s",
				 share_text(summary_overhead(profile)).text,
				 format_duration(totals[TOTAL_PROFILER_CPU_NS]).text));
	add_fact(facts, "Kernel", cpu_kernel_text(report));
	add_fact(facts, "Layout", cpu_layout_text(report));
	return facts;
}

json_t *summary_route_json(const struct report *report)
{
	owned(route) route = route_choose(report);
	g_autofree char *text = route ? text_printable(route->text) : NULL;

	return route ? json_pack("{s:s?, s:s, s:s?}", "name", route->name, "text", text, "command",
				 route->command)
		     : json_null();
}

static void print_route(const struct report *report, const struct terminal *terminal)
{
	owned(route) route = route_choose(report);

	if (route)
		terminal_fact(terminal, LABEL_WIDTH, "Route", route->text);
	if (route && route->command)
		terminal_command(terminal, LABEL_WIDTH, "Next", route->command);
}

static void print(const struct report *report, const struct terminal *terminal)
{
	g_autofree char *title = summary_title(report->profile);
	g_autoptr(GPtrArray) facts = summary_facts(report);

	terminal_title(terminal, "%s", title);
	if (report->options.functions)
		return;
	for (unsigned i = 0; i < facts->len; i += 2)
		terminal_fact(terminal, LABEL_WIDTH, facts->pdata[i], facts->pdata[i + 1]);
	print_route(report, terminal);
}

static void add_json(const struct report *report, json_t *root)
{
	const struct profile *profile = report->profile;
	const struct rates *rates = estimator_rates(report->graph->estimator);
	json_t *commands = json_array();

	for (unsigned i = 0; i < profile->commands->len; i++)
		json_array_append_new(commands, text_json(profile->commands->pdata[i]));
	json_object_set_new(root, "commands", commands);
	json_object_set_new(root, "start_time_ns", count_json(profile->start_time_ns));
	json_object_set_new(root, "end_time_ns", count_json(profile->end_time_ns));
	json_object_set_new(root, "totals",
			    counters_json(total_names, profile->totals, TOTAL_COUNT));
	json_object_set_new(root, "overhead", json_real(summary_overhead(profile)));
	json_object_set_new(root, "cpu_shares", cpu_split_json(report));
	json_object_set_new(root, "route", summary_route_json(report));
	json_object_set_new(root, "scale",
			    rates_are_measured(rates) ? json_real(rates_overall(rates).scale)
						      : json_null());
}

const struct section summary_section = {print, add_json};
