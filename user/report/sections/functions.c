/* What is hot. */
#include "report/function.h"
#include "report/section.h"

static void add_row(struct grid *grid, const struct report *report, struct node *node)
{
	double rate;

	grid_add_time(grid, report, node->ns);
	grid_add_figure(grid, &node->entries);
	grid_add(grid, STYLE_PLAIN,
		 node_entry_rate(report->graph, node, &rate) ? rate_text(&node->entries, rate).text
							     : "");
	grid_add_figure(grid, &node->external_entries);
	grid_add_node(grid, node);
}

void functions_print_table(const struct report *report, const struct terminal *terminal)
{
	static const struct column columns[] = {
		{"Time", COLUMN_NUMBER},      {"Entries", COLUMN_NUMBER},
		{"Per second", COLUMN_EXTRA}, {"External", COLUMN_EXTRA},
		{"Function", COLUMN_NAME},    {0},
	};
	owned(grid) grid = grid_new(columns);
	size_t count = 0;

	for (unsigned i = 0; i < report->functions->len; i++) {
		struct node *node = report->functions->pdata[i];

		if (node_ran(node) && count++ < report->options.limit)
			add_row(grid, report, node);
	}
	grid_print(grid, terminal);
	print_hidden_rows(report, terminal, count);
	if (count == 0)
		terminal_text(terminal, STYLE_PLAIN,
			      "No function was seen to run. Was the target idle?");
}

static void print(const struct report *report, const struct terminal *terminal)
{
	static const char *const orders[] = {[SORT_TIME] = "own time",
					     [SORT_ENTRIES] = "entries",
					     [SORT_EXTERNAL] = "external entries",
					     [SORT_NAME] = "name"};
	enum sort_key key = report->options.sort;

	terminal_heading(terminal, "Functions, by %s",
			 orders[key == SORT_TIME && !report->graph->ns ? SORT_ENTRIES : key]);
	functions_print_table(report, terminal);
}

/* The JSON of functions is streamed by report_print_json(). */
const struct section functions_section = {print, NULL};
