#include "report/listing_lines.h"

#include <inttypes.h>

#include "report/section.h"

#define HOTTEST_LINES_SHOWN 5

static uint32_t find_line(struct listing_lines *lines, GHashTable *by_place,
			  struct annotator *annotator, const struct source_frame *frame)
{
	if (frame->line == 0)
		return NO_LINE;

	g_autofree char *place = g_strdup_printf("%s:%" PRIu32, frame->file, frame->line);
	void *found;

	if (g_hash_table_lookup_extended(by_place, place, NULL, &found))
		return GPOINTER_TO_UINT(found);

	struct listed_line line = {.path = frame->file,
				   .number = frame->line,
				   .text = annotator_source(annotator, frame)};

	g_hash_table_insert(by_place, g_steal_pointer(&place), GUINT_TO_POINTER(lines->lines->len));
	g_array_append_val(lines->lines, line);
	return lines->lines->len - 1;
}

static void add_instruction(struct listing_lines *lines, GHashTable *by_place,
			    const struct listing *listing, uint32_t index)
{
	const struct listed_instruction *listed = &listing->instructions[index];
	struct instruction_source *source = &lines->sources[index];
	const struct source_frame *frames;
	size_t depth = listing_frames(listing, listed->instruction->address, &frames);

	*source = (struct instruction_source){{NO_LINE, NO_LINE}, NULL};
	if (depth == 0)
		return;
	if (depth > 1) {
		source->inlined = frames[depth - 1].function;
		lines->has_inlined_code = true;
	}
	for (enum line_level level = 0; level < LINE_LEVELS; level++) {
		source->lines[level] = find_line(lines, by_place, listing->report->annotator,
						 &frames[level == LINE_INNERMOST ? depth - 1 : 0]);
		if (source->lines[level] == NO_LINE)
			continue;

		struct listed_line *line =
			&g_array_index(lines->lines, struct listed_line, source->lines[level]);

		add_to(&line->ns[level], listed->ns);
		add_to(&line->kernel_ns[level], listed->kernel_ns);
	}
}

static char *last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return (char *)(slash ? slash + 1 : path);
}

/* Files such as a/util.h and b/util.h keep their whole paths, to tell them apart. */
static void name_files(GArray *lines)
{
	/* It maps a last part to the only path that has it, or to NULL if several do. */
	g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);

	array_for_each(const struct listed_line, line, lines) {
		void *other;
		bool is_shared =
			g_hash_table_lookup_extended(paths, last_part(line->path), NULL, &other) &&
			g_strcmp0(other, line->path) != 0;

		g_hash_table_insert(paths, last_part(line->path),
				    is_shared ? NULL : (void *)line->path);
	}
	array_for_each(struct listed_line, line, lines)
		line->file = g_hash_table_lookup(paths, last_part(line->path))
				     ? last_part(line->path)
				     : line->path;
}

struct listing_lines *listing_lines_new(const struct listing *listing)
{
	g_autoptr(GHashTable) by_place =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct listing_lines *lines = g_new0(struct listing_lines, 1);

	lines->lines = array_new(struct listed_line);
	lines->sources = g_new(struct instruction_source, listing->cfg->instructions->len);
	for (uint32_t i = 0; i < listing->cfg->instructions->len; i++)
		add_instruction(lines, by_place, listing, i);
	name_files(lines->lines);
	return lines;
}

void listing_lines_free(struct listing_lines *lines)
{
	g_array_unref(lines->lines);
	g_free(lines->sources);
	g_free(lines);
}

struct ranked_line {
	const struct listed_line *line;
	double share; /* Of all time, with the kernel's. */
};

static int compare_ranked(const void *a, const void *b)
{
	const struct ranked_line *left = a, *right = b;

	return compare_numbers(right->share, left->share);
}

static void print_level(const struct listing_lines *lines, const struct report *report,
			const struct terminal *terminal, enum line_level level)
{
	const struct column columns[] = {
		{time_title(report), COLUMN_NUMBER},
		{"Kernel", COLUMN_NUMBER},
		{level == LINE_INNERMOST ? "Hottest lines" : "With the code inlined there",
		 COLUMN_TEXT},
		{0},
	};
	owned(grid) grid = grid_new(columns);
	g_autoptr(GArray) ranking = array_new(struct ranked_line);

	array_for_each(const struct listed_line, line, lines->lines) {
		struct ranked_line ranked = {
			line,
			call_graph_user_share(report->graph, line->ns[level]) +
				call_graph_kernel_share(report->graph, line->kernel_ns[level])};

		if (ranked.share > 0)
			g_array_append_val(ranking, ranked);
	}
	if (ranking->len == 0)
		return;
	g_array_sort(ranking, compare_ranked);
	if (report->options.limit != SIZE_MAX)
		g_array_set_size(ranking, MIN(ranking->len, HOTTEST_LINES_SHOWN));
	array_for_each(const struct ranked_line, ranked, ranking) {
		const struct listed_line *line = ranked->line;

		grid_add_time(grid, report, line->ns[level]);
		grid_add_kernel_time(grid, report, line->kernel_ns[level]);
		grid_addf(grid, STYLE_PLAIN, "%s:%" PRIu32 "%s%s", line->file, line->number,
			  line->text ? "  " : "", line->text ?: "");
	}
	grid_print(grid, terminal);
	fputc('\n', terminal->out);
}

void listing_lines_print_hottest(const struct listing_lines *lines, const struct report *report,
				 const struct terminal *terminal)
{
	print_level(lines, report, terminal, LINE_INNERMOST);
	if (lines->has_inlined_code)
		print_level(lines, report, terminal, LINE_OUTERMOST);
}
