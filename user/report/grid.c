#include "report/grid.h"

#include <string.h>

#include "base/text.h"

#define GAP 2
#define MAX_COLUMNS 16
#define NARROWEST_NAME 6
#define READABLE_NAME 28
/*
 * In a file or pipe no name is cut, but a column is padded only to this width, so that one long
 * name does not widen every row.
 */
#define WIDEST_PADDING 80

struct cell {
	char *text;
	enum style style;
	const char *lead; /* If it is set, the text is a name that follows this. */
};

struct grid {
	const struct column *columns;
	unsigned column_count;
	GArray *cells; /* The titles are the first row. */
};

struct grid *grid_new(const struct column *columns)
{
	struct grid *grid = g_new0(struct grid, 1);

	grid->columns = columns;
	grid->cells = array_new(struct cell);
	for (; columns[grid->column_count].title; grid->column_count++)
		grid_add(grid, STYLE_DIM, columns[grid->column_count].title);
	g_assert(grid->column_count <= MAX_COLUMNS);
	return grid;
}

void grid_free(struct grid *grid)
{
	array_for_each(struct cell, cell, grid->cells)
		g_free(cell->text);
	g_array_unref(grid->cells);
	g_free(grid);
}

void grid_add(struct grid *grid, enum style style, const char *text)
{
	struct cell cell = {text_printable(text), style, NULL};

	g_array_append_val(grid->cells, cell);
}

void grid_add_name(struct grid *grid, enum style style, const char *lead, const char *name)
{
	grid_addf(grid, style, "%s%s", lead, name);
	g_array_index(grid->cells, struct cell, grid->cells->len - 1).lead = lead;
}

void grid_addf(struct grid *grid, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	grid_add(grid, style, text);
}

static bool gives_way(const struct column *column)
{
	return column->kind == COLUMN_NAME || column->kind == COLUMN_TEXT;
}

static void measure(const struct grid *grid, unsigned *widths)
{
	for (size_t i = grid->column_count; i < grid->cells->len; i++) {
		unsigned *width = &widths[i % grid->column_count];

		*width = MAX(*width, text_width(g_array_index(grid->cells, struct cell, i).text));
	}
	for (unsigned i = 0; i < grid->column_count; i++) {
		if (widths[i] > 0)
			widths[i] = MAX(widths[i], strlen(grid->columns[i].title));
	}
}

/* The width that a row would have if names were cut to `name_width`. */
static size_t row_width(const struct grid *grid, const unsigned *widths, unsigned name_width)
{
	size_t total = 0;

	for (unsigned i = 0; i < grid->column_count; i++) {
		if (widths[i] > 0)
			total += GAP + (gives_way(&grid->columns[i]) ? MIN(widths[i], name_width)
								     : widths[i]);
	}
	return total;
}

static void narrow(const struct grid *grid, unsigned *widths, unsigned room)
{
	unsigned name_width = room;

	for (unsigned i = grid->column_count; i-- > 0;) {
		if (grid->columns[i].kind == COLUMN_EXTRA &&
		    row_width(grid, widths, READABLE_NAME) > room)
			widths[i] = 0;
	}
	while (name_width > NARROWEST_NAME && row_width(grid, widths, name_width) > room)
		name_width--;
	for (unsigned i = 0; i < grid->column_count; i++) {
		if (gives_way(&grid->columns[i]))
			widths[i] = MIN(widths[i], name_width);
	}
}

static char *fit_cell(const struct cell *cell, const struct column *column, unsigned room)
{
	size_t lead_width = cell->lead ? strlen(cell->lead) : 0;

	if (cell->lead && room >= lead_width + NARROWEST_NAME) {
		g_autofree char *name = text_fit(cell->text + lead_width, room - lead_width);

		return g_strconcat(cell->lead, name, NULL);
	}
	return column->kind == COLUMN_TEXT ? text_cut(cell->text, room)
					   : text_fit(cell->text, room);
}

static void print_row(const struct grid *grid, const struct cell *cells, const unsigned *widths,
		      const struct terminal *terminal)
{
	unsigned spaces = 0;
	bool is_empty = true;

	for (unsigned i = 0; i < grid->column_count; i++) {
		if (widths[i] == 0)
			continue;

		unsigned room = terminal->width ? widths[i] : ~0U;
		g_autofree char *text = fit_cell(&cells[i], &grid->columns[i], room);
		unsigned padding = saturating_subtract(
			terminal->width ? widths[i] : MIN(widths[i], WIDEST_PADDING),
			text_width(text));
		bool is_name = gives_way(&grid->columns[i]);

		spaces += GAP + (is_name ? 0 : padding);
		if (*text) {
			fprintf(terminal->out, "%*s%s%s%s", spaces, "",
				style_start(terminal, cells[i].style), text,
				style_end(terminal, cells[i].style));
			spaces = 0;
			is_empty = false;
		}
		spaces += is_name ? padding : 0;
	}
	if (!is_empty)
		fputc('\n', terminal->out);
}

void grid_print(const struct grid *grid, const struct terminal *terminal)
{
	unsigned widths[MAX_COLUMNS] = {0};

	measure(grid, widths);
	if (terminal->width)
		narrow(grid, widths, terminal->width);
	for (size_t i = 0; i + grid->column_count <= grid->cells->len; i += grid->column_count)
		print_row(grid, &g_array_index(grid->cells, struct cell, i), widths, terminal);
}
