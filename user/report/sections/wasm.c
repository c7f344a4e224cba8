/* The WebAssembly modules of a capture with --wasm, and the tier of each function that ran. */
#include "report/section.h"

struct function_row {
	struct node *node;
	bool is_optimized;
};

struct module_row {
	const struct module *module;
	/* Of the processes that loaded it, that with the newest V8. */
	const struct wasm_load *load;
	uint64_t ran, optimized, ns;
};

static const char *tier_name(const struct function_row *row)
{
	return row->is_optimized ? "optimized" : "baseline";
}

static int compare_functions(const void *a, const void *b)
{
	const struct function_row *left = a, *right = b;

	return compare_numbers(right->node->ns, left->node->ns)
		       ?: compare_numbers(right->is_optimized, left->is_optimized);
}

static GArray *collect_functions(const struct report *report)
{
	GArray *rows = array_new(struct function_row);

	table_for_each(const struct wasm_tier, tier, &report->profile->wasm_tiers) {
		const struct function_row row = {call_graph_node_at(report->graph, tier->function),
						 tier->optimized > 0};

		if (row.node->symbol && report_includes(report, row.node))
			g_array_append_val(rows, row);
	}
	g_array_sort(rows, compare_functions);
	return rows;
}

static struct module_row sum_up(const struct report *report, const struct module *module,
				const struct wasm_load *load)
{
	struct module_row row = {.module = module, .load = load};
	location_t first = location_make(module->number, 0);
	size_t count;
	const struct wasm_tier *tiers =
		table_range(&report->profile->wasm_tiers, first, first + MAX_ADDRESS, &count);

	for (; row.ran < count; row.ran++, tiers++) {
		row.optimized += tiers->optimized > 0;
		row.ns = saturating_add(row.ns,
					call_graph_node_at(report->graph, tiers->function)->ns);
	}
	return row;
}

static int compare_modules(const void *a, const void *b)
{
	const struct module_row *left = a, *right = b;

	return compare_numbers(right->ns, left->ns) ?: compare_numbers(right->ran, left->ran);
}

static GArray *collect_modules(const struct report *report)
{
	GArray *loads = report->profile->wasm_loads.rows;
	GArray *rows = array_new(struct module_row);

	for (size_t i = 0; i < loads->len; i++) {
		const struct wasm_load *load = &g_array_index(loads, struct wasm_load, i);
		uint32_t number = location_module(load->module);
		const struct module *module = profile_module(report->profile, number);

		if (!module || !report_includes_module(report, module) ||
		    (i + 1 < loads->len && location_module(load[1].module) == number))
			continue;

		const struct module_row row = sum_up(report, module, load);
		g_array_append_val(rows, row);
	}
	g_array_sort(rows, compare_modules);
	return rows;
}

static char *v8_text(const struct wasm_load *load)
{
	return g_strdup_printf("%u.%u", (unsigned)load->v8_major, (unsigned)load->v8_minor);
}

static void print_modules(const struct report *report, const struct terminal *terminal)
{
	const struct column columns[] = {
		{time_title(report), COLUMN_NUMBER},
		{"Functions", COLUMN_NUMBER},
		{"Ran", COLUMN_NUMBER},
		{"Optimized", COLUMN_NUMBER},
		{"Bytes", COLUMN_NUMBER},
		{"V8", COLUMN_EXTRA},
		{"Module", COLUMN_NAME},
		{0},
	};
	g_autoptr(GArray) rows = collect_modules(report);
	owned(grid) grid = grid_new(columns);

	for (size_t i = 0; i < report_rows(report, rows->len); i++) {
		const struct module_row *row = &g_array_index(rows, struct module_row, i);
		g_autofree char *v8 = v8_text(row->load);
		GBytes *bytes = row->module->wasm;

		grid_add_time(grid, report, row->ns);
		grid_add(grid, STYLE_PLAIN, format_count(row->load->functions).text);
		grid_add(grid, STYLE_PLAIN, format_count(row->ran).text);
		grid_add(grid, STYLE_PLAIN, format_count(row->optimized).text);
		grid_add(grid, STYLE_PLAIN,
			 bytes ? format_count(g_bytes_get_size(bytes)).text : "not recovered");
		grid_add(grid, STYLE_DIM, v8);
		grid_add(grid, STYLE_PLAIN, row->module->path);
	}
	if (rows->len > 0)
		terminal_heading(terminal, "WebAssembly modules");
	grid_print(grid, terminal);
	print_hidden_rows(report, terminal, rows->len);
}

static void print(const struct report *report, const struct terminal *terminal)
{
	const struct column columns[] = {
		{time_title(report), COLUMN_NUMBER},
		{"Samples", COLUMN_NUMBER},
		{"Tier", COLUMN_NUMBER},
		{"Index", COLUMN_EXTRA},
		{"Function", COLUMN_NAME},
		{0},
	};
	g_autoptr(GArray) rows = collect_functions(report);
	owned(grid) grid = grid_new(columns);

	print_modules(report, terminal);
	for (size_t i = 0; i < report_rows(report, rows->len); i++) {
		const struct function_row *row = &g_array_index(rows, struct function_row, i);

		grid_add_time(grid, report, row->node->ns);
		grid_add(grid, STYLE_PLAIN, format_count(row->node->samples).text);
		grid_add(grid, STYLE_PLAIN, tier_name(row));
		grid_addf(grid, STYLE_DIM, "%u", wasm_function_of(node_location(row->node)));
		grid_add_node(grid, row->node);
	}
	if (rows->len > 0)
		terminal_heading(terminal, "WebAssembly functions that have run");
	grid_print(grid, terminal);
	print_hidden_rows(report, terminal, rows->len);
}

static json_t *module_json(const struct report *report, const struct module_row *row)
{
	g_autofree char *v8 = v8_text(row->load);
	GBytes *bytes = row->module->wasm;

	return json_pack("{s:o, s:o, s:s, s:o?, s:o, s:o, s:o, s:o, s:o}", "name",
			 text_json(module_name(row->module)), "id", text_json(row->module->id),
			 "v8", v8, "bytes", bytes ? count_json(g_bytes_get_size(bytes)) : NULL,
			 "imports", count_json(row->load->imports), "functions",
			 count_json(row->load->functions), "ran", count_json(row->ran), "optimized",
			 count_json(row->optimized), "time_share",
			 time_share_json(report, row->ns));
}

static json_t *function_row_json(const struct report *report, const struct function_row *row)
{
	json_t *function = node_json(row->node);

	json_object_update_new(
		function, json_pack("{s:o, s:s, s:o, s:o}", "index",
				    count_json(wasm_function_of(node_location(row->node))), "tier",
				    tier_name(row), "samples", count_json(row->node->samples),
				    "time_share", time_share_json(report, row->node->ns)));
	return function;
}

static void add_json(const struct report *report, json_t *root)
{
	g_autoptr(GArray) module_rows = collect_modules(report);
	g_autoptr(GArray) function_rows = collect_functions(report);

	if (module_rows->len == 0)
		return;

	json_t *modules = json_array(), *functions = json_array();
	array_for_each(const struct module_row, row, module_rows)
		json_array_append_new(modules, module_json(report, row));
	for (size_t i = 0; i < report_rows(report, function_rows->len); i++)
		json_array_append_new(
			functions,
			function_row_json(report,
					  &g_array_index(function_rows, struct function_row, i)));
	json_object_set_new(root, "wasm",
			    json_pack("{s:o, s:o}", "modules", modules, "functions", functions));
}

const struct section wasm_section = {.print = print, .add_json = add_json};
