/* The list of the hottest functions. */
#include "report/function.h"
#include "report/section.h"
#include "report/summary.h"

static void add_row(struct grid *grid, const struct report *report, struct node *node)
{
	double rate;

	grid_add_time(grid, report, node->ns);
	grid_add_kernel_time(grid, report, node->kernel_ns);
	grid_add_figure(grid, &node->entries);
	grid_add(grid, STYLE_PLAIN,
		 node_entry_rate(report->graph, node, &rate) ? rate_text(&node->entries, rate).text
							     : "");
	grid_add_figure(grid, &node->external_entries);
	grid_add_node(grid, node);
}

void functions_print_table(const struct report *report, const struct terminal *terminal)
{
	const struct column columns[] = {
		{time_title(report), COLUMN_NUMBER},
		{"Kernel", COLUMN_NUMBER},
		{"Entries", COLUMN_NUMBER},
		RANGE_COLUMN,
		{"Per second", COLUMN_EXTRA},
		{"External", COLUMN_EXTRA},
		RANGE_COLUMN,
		{"Function", COLUMN_NAME},
		{0},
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

static bool is_nameless(const struct node *node)
{
	return node_ran(node) && node->module && module_is_file(node->module) &&
	       *node->module->path == '/' && (!node->symbol || node_has_flag(node, SYMBOL_UNNAMED));
}

char *functions_naming_hint(const struct report *report)
{
	for (size_t i = 0; i < report_rows(report, report->functions->len); i++) {
		const struct node *node = report->functions->pdata[i];

		if (is_nameless(node))
			return g_strdup_printf(
				"Names are missing, as %s is stripped. Give its unstripped copy "
				"with "
				"--binary, or the folder of its debug file with --debug-dir, or "
				"install its debug package.",
				module_name(node->module));
	}
	return NULL;
}

static void print(const struct report *report, const struct terminal *terminal)
{
	static const char *const orders[] = {[SORT_TIME] = "own time",
					     [SORT_ENTRIES] = "entries",
					     [SORT_EXTERNAL] = "external entries",
					     [SORT_NAME] = "name",
					     [SORT_USER] = "user time",
					     [SORT_KERNEL] = "kernel time"};
	enum sort_key key = report->options.sort;
	const struct call_graph *graph = report->graph;

	if ((key == SORT_TIME && !graph->ns && !graph->kernel_ns) ||
	    (key == SORT_USER && !graph->ns) || (key == SORT_KERNEL && !graph->kernel_ns))
		key = SORT_ENTRIES;
	terminal_heading(terminal, "Functions, by %s%s", orders[key],
			 profile_has_kernel_time(report->profile)
				 ? "; User and Kernel are shares of all CPU time"
				 : "");
	functions_print_table(report, terminal);

	g_autofree char *hint = functions_naming_hint(report);
	if (hint)
		terminal_text(terminal, STYLE_WARM, "%s", hint);
}

/* The JSON of functions is streamed by report_print_json(). */
const struct section functions_section = {print, NULL};
