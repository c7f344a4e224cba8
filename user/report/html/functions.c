/* Every function of the profile, with the calls that it makes. */
#include "base/text.h"
#include "report/html/parts.h"

#define LABEL_COLUMNS 90
/* One JSON tree of 100,000 functions would take hundreds of megabytes. */
#define FUNCTIONS_PER_PART 2048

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

static json_t *function_entry(const struct report *report, struct node *node)
{
	const struct symbol *symbol = node->symbol ?: &(const struct symbol){.name = ""};
	g_autofree char *name = text_printable(node_name(node));
	g_autofree char *label = text_fit(name, LABEL_COLUMNS);
	double rate;
	bool has_rate = node_entry_rate(report->graph, node, &rate);

	return json_pack("{s:s, s:o*, s:o*, s:o*, s:i, s:o, s:o, s:o, s:f, s:o, s:f, s:o, s:o, "
			 "s:s*, s:b, s:o}",
			 "name", name, "label", unless_same(label, name), "symbol",
			 unless_same(symbol->name, node_name(node)), "note",
			 unless_same(node_note(node), ""), "module",
			 (int)location_module(node_location(node)), "address",
			 address_json(symbol->address), "size", count_json(symbol->size), "samples",
			 count_json(node->samples), "time", node->user_share, "kernelSamples",
			 count_json(node->kernel_samples), "kernel", node->kernel_share, "entries",
			 marked_json(&node->entries), "external",
			 marked_json(&node->external_entries), "rate",
			 has_rate ? rate_text(&node->entries, rate).text : NULL, "ran",
			 node_ran(node), "callees", callees_json(report, node));
}

void page_add_functions(GString *page, const struct report *report)
{
	GArray *nodes = report->graph->nodes.all;

	for (unsigned next = 0; next < nodes->len;) {
		json_t *list = json_array();

		while (next < nodes->len && json_array_size(list) < FUNCTIONS_PER_PART)
			json_array_append_new(
				list,
				function_entry(report, &g_array_index(nodes, struct node, next++)));
		page_add_part(page, "functions", list);
	}
}
