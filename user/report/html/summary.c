/* What was captured, and how far to trust it. */
#include "report/summary.h"

#include "report/cpu_split.h"
#include "report/html/parts.h"
#include "report/print.h"
#include "report/section.h"

#define TEXT_COLUMNS 130
#define TEXT_ROWS 15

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

static json_t *modules_json(const struct profile *profile)
{
	json_t *list = json_pack("[{s:s, s:s, s:s}]", "name", "[unknown]", "path", "", "id", "");

	pointers_for_each(const struct module, module, profile->modules)
		json_array_append_new(list, json_pack("{s:o, s:o, s:o, s:b}", "name",
						      printable_json(module_name(module)), "path",
						      printable_json(module->path), "id",
						      printable_json(module->id), "isMain",
						      module->is_main));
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
	return json_pack("{s:o, s:o, s:o, s:s, s:s, s:o, s:I, s:s?, s:o, s:o, s:o, s:o, s:o, s:o}",
			 "title", printable_json(title), "facts", facts_json(report), "verdict",
			 verdict_json(report), "advice", advice, "legend", legend, "losses",
			 described_counts(loss_descriptions, profile->losses, LOSS_COUNT),
			 "uncounted", (json_int_t)trust_uncounted_functions(report), "reassurance",
			 trust_reassurance(report), "stops",
			 described_counts(stop_descriptions, profile->stops, STOP_REASON_COUNT),
			 "modules", modules_json(profile), "text", terminal_report(report),
			 "listed", listed, "cpu", cpu_split_json(report), "route",
			 summary_route_json(report));
}
