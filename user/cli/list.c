#include <jansson.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/stored.h"
#include "report/grid.h"
#include "service/store.h"

#define SHOWN_ID_DIGITS 16

/* The chosen windows of one unit and build. */
struct row {
	const char *unit, *build_id;
	int64_t start, end;
	uint64_t files, windows, bytes;
	bool has_binary;
};

static bool has_copy(GArray *binaries, const char *build_id)
{
	array_for_each(const struct stored_binary, binary, binaries) {
		if (strcmp(strrchr(binary->path, '/') + 1, build_id) == 0)
			return true;
	}
	return false;
}

static GArray *summarize_series(const struct stored *stored)
{
	g_autoptr(GArray) binaries = store_binaries(stored->place);
	GArray *rows = array_new(struct row);

	for (unsigned i = 0; i < stored->windows->len;) {
		const struct window_file *window = stored->windows->pdata[i];
		struct row row = {window->unit, window->build_id, window->start,
				  .has_binary = has_copy(binaries, window->build_id)};

		for (unsigned end = windows_series_end(stored->windows, i); i < end; i++) {
			window = stored->windows->pdata[i];
			row.start = MIN(row.start, window->start);
			row.end = MAX(row.end, window->end);
			row.files++;
			row.windows += window->last - window->first + 1;
			row.bytes += window->size;
		}
		g_array_append_val(rows, row);
	}
	return rows;
}

static void print_table(GArray *rows)
{
	static const struct column columns[] = {
		{"Unit", COLUMN_NAME},	    {"Build id", COLUMN_NUMBER},
		{"From", COLUMN_EXTRA},	    {"Until", COLUMN_NUMBER},
		{"Windows", COLUMN_NUMBER}, {"Size", COLUMN_NUMBER},
		{"Binary", COLUMN_EXTRA},   {0},
	};
	owned(grid) grid = grid_new(columns);
	struct terminal terminal = terminal_open(stdout);

	array_for_each(const struct row, row, rows) {
		grid_add(grid, STYLE_BOLD, row->unit);
		grid_addf(grid, STYLE_PLAIN, "%.*s", SHOWN_ID_DIGITS, row->build_id);
		grid_add(grid, STYLE_PLAIN, format_date(row->start).text);
		grid_add(grid, STYLE_PLAIN, format_date(row->end).text);
		grid_add(grid, STYLE_PLAIN, format_count(row->windows).text);
		grid_add(grid, STYLE_PLAIN, format_size(row->bytes).text);
		grid_add(grid, STYLE_PLAIN, row->has_binary ? "kept" : "missing");
	}
	grid_print(grid, &terminal);
}

static void print_json(GArray *rows)
{
	json_auto_t *list = json_array();

	array_for_each(const struct row, row, rows) {
		g_autofree char *unit = g_utf8_make_valid(row->unit, -1);

		json_array_append_new(
			list, json_pack("{ss ss sI sI sI sI sI sb}", "unit", unit, "build_id",
					row->build_id, "start", (json_int_t)row->start, "end",
					(json_int_t)row->end, "windows", (json_int_t)row->windows,
					"files", (json_int_t)row->files, "bytes",
					(json_int_t)row->bytes, "has_binary", row->has_binary));
	}
	json_dumpf(list, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
}

static int run(const struct command *command, int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	__attribute__((cleanup(stored_options_done))) struct stored_options chosen = {0};
	gboolean json = FALSE;
	const GOptionEntry options[] = {
		{"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON", NULL},
		STORED_OPTIONS(&chosen),
		G_OPTION_ENTRY_NULL,
	};
	g_auto(GStrv) operands = command_parse(command, options, argv, 0, 1, error);
	owned(stored) stored = operands ? stored_open(&chosen, operands[0], error) : NULL;

	if (!stored)
		return EXIT_FAILED;

	g_autoptr(GArray) rows = summarize_series(stored);
	if (rows->len == 0)
		log_info("%s has no %s", stored->place,
			 stored_options_select(&chosen) || stored->bucket
				 ? "such window"
				 : "window yet; one is written when it ends, or at a reload");
	stdout_begin();
	(json ? print_json : print_table)(rows);
	stdout_end();
	return EXIT_OK;
}

const struct command list_command = {
	.name = "list",
	.arguments = "[s3://BUCKET/PREFIX]",
	.summary = "Show what the daemon has stored, or what a fleet has uploaded",
	.examples = "Examples:\n"
		    "  sudo bpfprof list\n"
		    "  sudo bpfprof list --unit nginx --since 24h --json\n",
	.run = run,
};
