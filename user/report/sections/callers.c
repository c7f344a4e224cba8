/* Who calls the first functions, and what they call. */
#include "report/section.h"

/* Each function takes several rows, so fewer are shown than the limit says. */
#define ROWS_PER_FUNCTION 3
#define MOST_CALLERS 3
#define MOST_CALLEES 2

static void add_link(struct grid *grid, const char *role, const struct link *link,
		     struct node *other)
{
	g_autofree char *name = node_label(other);

	grid_add_figure(grid, &link->calls);
	grid_addf(grid, STYLE_PLAIN, "  %s %s", role, name);
}

static void add_function(struct grid *grid, struct node *node)
{
	g_autofree char *name = node_label(node);

	grid_add_figure(grid, &node->entries);
	grid_add(grid, STYLE_BOLD, name);
	for (uint32_t i = 0; i < MIN(node->caller_count, MOST_CALLERS); i++)
		add_link(grid, "<-", node->callers[i], node->callers[i]->caller);
	for (uint32_t i = 0; i < MIN(node->callee_count, MOST_CALLEES); i++)
		add_link(grid, "->", node->callees[i], node->callees[i]->callee);
}

static void print(const struct report *report, const struct terminal *terminal)
{
	static const struct column columns[] = {
		{"Calls", COLUMN_NUMBER},
		RANGE_COLUMN,
		{"Function, <- its callers, -> its callees", COLUMN_NAME},
		{0},
	};
	size_t most = MAX(report->options.limit / ROWS_PER_FUNCTION, 1), count = 0;
	owned(grid) grid = grid_new(columns);

	for (unsigned i = 0; i < report->functions->len && count < most; i++) {
		struct node *node = report->functions->pdata[i];

		if (node->symbol && (node->caller_count || node->callee_count)) {
			add_function(grid, node);
			count++;
		}
	}
	if (count > 0)
		terminal_heading(terminal, "Top callers and callees");
	grid_print(grid, terminal);
}

const struct section callers_section = {print, NULL};
