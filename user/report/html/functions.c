/* Every function of the profile, with the calls that it makes. */
#include "report/html/parts.h"

static json_t *callees_json(const struct report *report, const struct node *node)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < node->callee_count; i++) {
		const struct link *link = node->callees[i];
		bool is_indirect = false;

		for (uint32_t site = 0; site < link->site_count; site++)
			is_indirect |= link->sites[site].is_indirect;
		json_array_append_new(list,
				      json_pack("[I, o, b]", node_number(report, link->callee),
						marked_json(&link->calls), is_indirect));
	}
	return list;
}

static json_t *unless_same(const char *text, const char *other)
{
	return strcmp(text, other) != 0 ? printable_json(text) : NULL;
}

json_t *function_entry(const struct report *report, struct node *node)
{
	const struct symbol *symbol = node->symbol ?: &(const struct symbol){.name = ""};
	double rate;
	bool has_rate = node_entry_rate(report->graph, node, &rate);

	return json_pack(
		"{s:o, s:o*, s:o*, s:i, s:o, s:o, s:o, s:f, s:o, s:f, s:o, s:o, s:s*, s:b}", "name",
		printable_json(node_name(node)), "symbol",
		unless_same(symbol->name, node_name(node)), "note",
		unless_same(node_note(node), ""), "module",
		(int)location_module(node_location(node)), "address", address_json(symbol->address),
		"size", count_json(symbol->size), "samples", count_json(node->samples), "time",
		node->user_share, "kernelSamples", count_json(node->kernel_samples), "kernel",
		node->kernel_share, "entries", marked_json(&node->entries), "external",
		marked_json(&node->external_entries), "rate",
		has_rate ? rate_text(&node->entries, rate).text : NULL, "ran", node_ran(node));
}

void page_add_functions(GString *page, const struct report *report)
{
	json_t *rows = json_array();

	array_for_each(struct node, node, report->graph->nodes.all)
		rows = page_add_row(page, "functions", rows, function_entry(report, node));
	page_add_part(page, "functions", rows);
}

void page_add_callees(GString *page, const struct report *report)
{
	json_t *rows = json_array();

	array_for_each(const struct node, node, report->graph->nodes.all)
		rows = page_add_row(page, "callees", rows, callees_json(report, node));
	page_add_part(page, "callees", rows);
}
