/* What is entered from outside its module: a library's interface, a program's callbacks. */
#include "report/section.h"

static struct node *top_outside_caller(const struct node *node)
{
	for (uint32_t i = 0; i < node->caller_count; i++) {
		if (node->callers[i]->caller->module != node->module)
			return node->callers[i]->caller;
	}
	return NULL;
}

static void print(const struct report *report, const struct terminal *terminal)
{
	static const struct column columns[] = {
		{"External", COLUMN_NUMBER},	  RANGE_COLUMN, {"Function", COLUMN_NAME},
		{"Most often from", COLUMN_NAME}, {0},
	};
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();
	owned(grid) grid = grid_new(columns);

	for (unsigned i = 0; i < report->functions->len; i++) {
		struct node *node = report->functions->pdata[i];

		if (node->external_entries.count > 0)
			g_ptr_array_add(nodes, node);
	}
	sort_nodes(nodes, SORT_EXTERNAL);
	for (size_t i = 0; i < report_rows(report, nodes->len); i++) {
		struct node *node = nodes->pdata[i], *caller = top_outside_caller(node);

		grid_add_figure(grid, &node->external_entries);
		grid_add_node(grid, node);
		if (caller)
			grid_add_node(grid, caller);
		else
			grid_add(grid, STYLE_DIM, "-");
	}
	if (nodes->len > 0)
		terminal_heading(terminal, "Entered from another module");
	grid_print(grid, terminal);
	print_hidden_rows(report, terminal, nodes->len);
}

const struct section external_section = {print, NULL};
