/* What was captured, and how far to trust it. */
#include "report/summary.h"

#include "report/cpu_split.h"
#include "report/html/parts.h"
#include "report/print.h"
#include "report/section.h"

#define TEXT_COLUMNS 130
#define TEXT_ROWS 15
#define HOTTEST_SHOWN 15

static json_t *facts_json(const struct report *report)
{
	g_autoptr(GPtrArray) facts = summary_facts(report);
	g_autofree char *hint = functions_naming_hint(report);
	json_t *list = json_array();

	for (unsigned i = 0; i < facts->len; i += 2)
		json_array_append_new(list, json_pack("[s, o]", facts->pdata[i],
						      printable_json(facts->pdata[i + 1])));
	if (hint)
		json_array_append_new(list, json_pack("[s, o]", "Names", printable_json(hint)));
	return list;
}

static json_t *described_counts(const char *const *descriptions, const uint64_t *counts,
				size_t length)
{
	json_t *list = json_array();

	for (size_t i = 0; i < length; i++) {
		if (counts[i])
			json_array_append_new(
				list, json_pack("[s, o]", descriptions[i], count_json(counts[i])));
	}
	return list;
}

struct module_total {
	double user_share, kernel_share;
	uint32_t functions_seen;
};

static json_t *module_json(const struct module *module, const struct module_total *total)
{
	return json_pack("{s:o, s:o, s:o, s:b, s:f, s:f, s:o}", "name",
			 printable_json(module ? module_name(module) : "[unknown]"), "path",
			 printable_json(module ? module->path : ""), "id",
			 printable_json(module ? module->id : ""), "isLibrary",
			 module && !module->is_main, "time", total->user_share, "kernel",
			 total->kernel_share, "functionsSeen", count_json(total->functions_seen));
}

static json_t *modules_json(const struct report *report)
{
	GPtrArray *modules = report->profile->modules;
	g_autofree struct module_total *totals = g_new0(struct module_total, modules->len + 1);

	array_for_each(const struct node, node, report->graph->nodes.all) {
		struct module_total *total = &totals[node->module ? node->module->number : 0];

		total->user_share += node->user_share;
		total->kernel_share += node->kernel_share;
		total->functions_seen += node->symbol && node_ran(node);
	}

	json_t *list = json_pack("[o]", module_json(NULL, &totals[0]));
	pointers_for_each(const struct module, module, modules)
		json_array_append_new(list, module_json(module, &totals[module->number]));
	return list;
}

/* The summary has its own copy of these, so that it need not wait for the list of all. */
static json_t *hottest_json(const struct report *report)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_copy(report->functions, NULL, NULL);
	json_t *list = json_array();

	sort_nodes(nodes, SORT_TIME);
	pointers_for_each(struct node, node, nodes) {
		if (node_ran(node) && json_array_size(list) < HOTTEST_SHOWN)
			json_array_append_new(list, json_pack("[I, o]", node_number(report, node),
							      function_entry(report, node)));
	}
	return list;
}

static json_t *verdict_json(const struct report *report)
{
	json_auto_t *trust = json_object();

	trust_section.add_json(report, trust);
	return json_incref(json_object_get(json_object_get(trust, "sufficiency"), "verdict"));
}

/* The page includes the terminal report, for the sections that it has no view of its own for. */
static json_t *terminal_report(const struct report *report)
{
	struct report shortened = *report;
	g_autofree char *text = NULL;
	size_t size;
	struct terminal terminal = {open_memstream(&text, &size), TEXT_COLUMNS, false};

	shortened.options.limit = TEXT_ROWS;
	shortened.options.functions = NULL;
	report_print(&shortened, &terminal);
	fclose(terminal.out);
	return text_json(text);
}

json_t *summary_part(const struct report *report)
{
	const struct profile *profile = report->profile;
	g_autofree char *title = summary_title(profile);
	g_autofree char *advice = trust_verdict(report), *legend = trust_legend(report);
	json_t *listed = json_array();

	pointers_for_each(const struct node, node, report->functions)
		json_array_append_new(listed, json_integer(node_number(report, node)));
	return json_pack(
		"{s:o, s:b, s:o, s:o, s:o, s:s, s:s, s:o, s:I, s:s?, s:o, s:o, s:o, s:o, s:o, s:o}",
		"hottest", hottest_json(report), "hasTime",
		report->graph->ns || report->graph->kernel_ns, "title", printable_json(title),
		"facts", facts_json(report), "verdict", verdict_json(report), "advice", advice,
		"legend", legend, "losses",
		described_counts(loss_descriptions, profile->losses, LOSS_COUNT), "uncounted",
		(json_int_t)trust_uncounted_functions(report), "reassurance",
		trust_reassurance(report), "stops",
		described_counts(stop_descriptions, profile->stops, STOP_REASON_COUNT), "modules",
		modules_json(report), "text", terminal_report(report), "listed", listed, "cpu",
		cpu_split_json(report), "route", summary_route_json(report));
}
