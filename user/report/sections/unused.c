/* What never ran. Only a probe can show that: a function that no sample met may still have run. */
#include "report/section.h"

static int compare_sizes(const void *a, const void *b)
{
	const struct node *left = *(struct node *const *)a, *right = *(struct node *const *)b;

	return compare_numbers(right->symbol->size, left->symbol->size);
}

/* The largest first. */
static GPtrArray *collect_unused(const struct report *report, uint64_t *bytes, size_t *exact)
{
	GPtrArray *nodes = g_ptr_array_new();

	for (unsigned i = 0; i < report->functions->len; i++) {
		struct node *node = report->functions->pdata[i];

		if (!probe_is_trusted(report->profile, node->probed) || node_ran(node) ||
		    node_has_flag(node, SYMBOL_COLD_PART))
			continue;
		g_ptr_array_add(nodes, node);
		*bytes = saturating_add(*bytes, node->symbol->size);
		*exact += node->entries.quality == QUALITY_EXACT;
	}
	g_ptr_array_sort(nodes, compare_sizes);
	return nodes;
}

static void print(const struct report *report, const struct terminal *terminal)
{
	static const struct column columns[] = {
		{"Bytes", COLUMN_NUMBER},
		{"Time probed", COLUMN_NUMBER},
		{"Function", COLUMN_NAME},
		{0},
	};
	uint64_t bytes = 0;
	size_t exact = 0;
	g_autoptr(GPtrArray) nodes = collect_unused(report, &bytes, &exact);
	owned(grid) grid = grid_new(columns);

	if (nodes->len == 0)
		return;
	for (size_t i = 0; i < report_rows(report, nodes->len); i++) {
		struct node *node = nodes->pdata[i];

		grid_add(grid, STYLE_PLAIN, format_count(node->symbol->size).text);
		grid_add(grid, STYLE_PLAIN,
			 exact < nodes->len
				 ? share_text(probed_share(report->profile, node->probed)).text
				 : "");
		grid_add_node(grid, node);
	}
	terminal_heading(terminal, "%s: %s function%s, %s bytes",
			 exact == nodes->len ? "Never entered" : "Not entered while probed",
			 format_count(nodes->len).text, plural(nodes->len),
			 format_count(bytes).text);
	grid_print(grid, terminal);
	print_hidden_rows(report, terminal, nodes->len);
}

static void add_json(const struct report *report, json_t *root)
{
	uint64_t bytes = 0;
	size_t exact = 0;
	g_autoptr(GPtrArray) nodes = collect_unused(report, &bytes, &exact);

	json_object_set_new(root, "not_entered",
			    json_pack("{s:o, s:o, s:o}", "functions", count_json(nodes->len),
				      "exact_functions", count_json(exact), "bytes",
				      count_json(bytes)));
}

const struct section unused_section = {print, add_json};
