/* Which files the time went to. */
#include "report/section.h"

#include "machine/machine.h"

struct module_row {
	const struct module *module;
	uint64_t ns, kernel_ns;
	double share;	      /* Its user and kernel time together. */
	unsigned ran, probed; /* How many of its functions ran, and how many had a probe. */
};

static int compare_rows(const void *a, const void *b)
{
	const struct module_row *left = a, *right = b;

	return compare_numbers(right->share, left->share)
		       ?: compare_numbers(right->module->is_main, left->module->is_main)
		       ?: compare_numbers(right->ran, left->ran);
}

static GArray *collect_rows(const struct report *report)
{
	GArray *rows = array_new(struct module_row);
	struct module_row *row = NULL;

	array_for_each(const struct node, node, report->graph->nodes.all) {
		if (!node->symbol) {
			row = NULL;
			if (node->module && report_includes_module(report, node->module)) {
				g_array_set_size(rows, rows->len + 1);
				row = &g_array_index(rows, struct module_row, rows->len - 1);
				row->module = node->module;
			}
		}
		if (row) {
			row->ns = saturating_add(row->ns, node->ns);
			row->kernel_ns = saturating_add(row->kernel_ns, node->kernel_ns);
			row->share += node->user_share + node->kernel_share;
			row->ran += node->symbol && node_ran(node);
			row->probed += node->probed != NULL;
		}
	}
	g_array_sort(rows, compare_rows);
	return rows;
}

static void print(const struct report *report, const struct terminal *terminal)
{
	const struct column columns[] = {
		{time_title(report), COLUMN_NUMBER},
		{"Kernel", COLUMN_NUMBER},
		{"Functions seen", COLUMN_NUMBER},
		{"Probed", COLUMN_EXTRA},
		{"Build", COLUMN_EXTRA},
		{"Machine", COLUMN_TEXT},
		{"File", COLUMN_NAME},
		{0},
	};
	g_autoptr(GArray) rows = collect_rows(report);
	owned(grid) grid = grid_new(columns);
	bool shows_machines = profile_has_several_machines(report->profile);
	size_t count = 0;

	array_for_each(const struct module_row, row, rows) {
		if ((!row->ns && !row->kernel_ns && !row->ran && !row->probed) ||
		    count++ >= report->options.limit)
			continue;
		grid_add_time(grid, report, row->ns);
		grid_add_kernel_time(grid, report, row->kernel_ns);
		grid_add(grid, STYLE_PLAIN, format_count(row->ran).text);
		grid_add(grid, STYLE_PLAIN, row->probed ? format_count(row->probed).text : "");
		grid_addf(grid, STYLE_DIM, "%.12s", row->module->id);
		grid_add(grid, STYLE_PLAIN,
			 shows_machines && row->module->machine ? row->module->machine->name : "");
		grid_add(grid, STYLE_PLAIN, row->module->path);
	}
	if (count > 0)
		terminal_heading(terminal, "Modules");
	grid_print(grid, terminal);
	print_hidden_rows(report, terminal, count);
}

static void add_json(const struct report *report, json_t *root)
{
	g_autoptr(GArray) rows = collect_rows(report);
	json_t *modules = json_array();

	array_for_each(const struct module_row, row, rows) {
		const struct module *module = row->module;
		json_t *item = json_pack(
			"{s:o, s:o, s:o, s:b, s:o, s:o, s:o, s:o}", "name",
			text_json(module_name(module)), "id", text_json(module->id), "path",
			text_json(module->path), "main", module->is_main, "captures",
			count_json(module->captures), "cpu_ns", count_json(module->cpu_ns),
			"sampled_ns", count_json(module->sampled_ns), "time_share",
			time_share_json(report, row->ns));

		json_object_set_new(item, "machine",
				    module->machine ? json_string(module->machine->name)
						    : json_null());
		json_array_append_new(modules,
				      with_cpu_shares(item, report, row->ns, row->kernel_ns));
	}
	json_object_set_new(root, "modules", modules);
}

const struct section modules_section = {print, add_json};
