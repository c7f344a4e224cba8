#include "report/section.h"

#include <inttypes.h>

void grid_add_styled_figure(struct grid *grid, enum style style, const struct figure *figure)
{
	grid_add(grid, style, figure_text(figure).text);
	grid_add(grid, STYLE_DIM, range_text(figure).text);
}

void grid_add_figure(struct grid *grid, const struct figure *figure)
{
	grid_add_styled_figure(grid, figure->count ? STYLE_PLAIN : STYLE_DIM, figure);
}

const char *time_title(const struct report *report)
{
	return profile_has_kernel_time(report->profile) ? "User" : "Time";
}

static void add_share(struct grid *grid, double share)
{
	grid_add(grid, heat_style(share), share > 0 ? share_text(share).text : "");
}

void grid_add_time(struct grid *grid, const struct report *report, uint64_t ns)
{
	add_share(grid, call_graph_user_share(report->graph, ns));
}

void grid_add_kernel_time(struct grid *grid, const struct report *report, uint64_t kernel_ns)
{
	add_share(grid, call_graph_kernel_share(report->graph, kernel_ns));
}

static char *place_label(struct node *node, const char *offset)
{
	if (!node->module || (node->module->is_main && node->symbol))
		return g_strconcat(node_name(node), offset, NULL);
	return g_strdup_printf("%s%s [%s]", node_name(node), offset, node_module_name(node));
}

char *node_label(struct node *node)
{
	return place_label(node, "");
}

void grid_add_node(struct grid *grid, struct node *node)
{
	grid_add_site(grid, node, 0);
}

void grid_add_site(struct grid *grid, struct node *node, uint64_t address)
{
	g_autofree char *offset =
		g_strdup_printf("+0x%" PRIx64, address - location_address(node_location(node)));
	g_autofree char *label = place_label(node, address ? offset : "");

	grid_add(grid, STYLE_PLAIN, label);
}

void print_hidden_rows(const struct report *report, const struct terminal *terminal, size_t count)
{
	if (count > report->options.limit)
		terminal_text(terminal, STYLE_DIM, "and %s more",
			      format_count(count - report->options.limit).text);
}

json_t *node_json(struct node *node)
{
	const struct symbol *symbol = node->symbol;

	return json_pack("{s:o, s:o?, s:o?, s:o?, s:o?}", "name", text_json(node_name(node)),
			 "symbol", symbol ? text_json(symbol->name) : NULL, "module",
			 node->module ? text_json(module_name(node->module)) : NULL, "module_id",
			 node->module ? text_json(node->module->id) : NULL, "address",
			 symbol ? address_json(symbol->address) : NULL);
}

json_t *counters_json(const char *const *names, const uint64_t *values, size_t count)
{
	json_t *counters = json_object();

	for (size_t i = 0; i < count; i++)
		json_object_set_new(counters, names[i], count_json(values[i]));
	return counters;
}

json_t *time_share_json(const struct report *report, uint64_t ns)
{
	return report->graph->ns ? json_real(ratio(ns, report->graph->ns)) : json_null();
}

static json_t *cpu_share_json(const struct report *report, double share)
{
	return profile_has_kernel_time(report->profile) ? json_real(share) : json_null();
}

json_t *with_cpu_shares(json_t *object, const struct report *report, uint64_t ns,
			uint64_t kernel_ns)
{
	json_object_set_new(object, "user_cpu_share",
			    cpu_share_json(report, call_graph_user_share(report->graph, ns)));
	json_object_set_new(
		object, "kernel_cpu_share",
		cpu_share_json(report, call_graph_kernel_share(report->graph, kernel_ns)));
	return object;
}
