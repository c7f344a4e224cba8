/* A table for a terminal. Empty columns are left out, and names are shortened to make it fit. */
#pragma once

#include "report/terminal.h"

enum column_kind {
	COLUMN_NUMBER, /* Aligned right, and never cut. */
	COLUMN_EXTRA,  /* The same, but left out if the names would get too little room. */
	COLUMN_NAME,   /* Aligned left, and shortened by text_fit(). */
	COLUMN_TEXT,   /* The same, but cut at its end. */
};

struct column {
	const char *title;
	enum column_kind kind;
};

/* The columns end with an empty one. The grid borrows them. */
struct grid *grid_new(const struct column *columns);
void grid_free(struct grid *grid);
DEFINE_OWNED(grid, grid_free)

/* These fill the next cell, row after row. */
void grid_add(struct grid *grid, enum style style, const char *text);
/* In a column of any kind, the name is shortened as names are. `lead` is an ASCII constant. */
void grid_add_name(struct grid *grid, enum style style, const char *lead, const char *name);
void grid_addf(struct grid *grid, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Prints nothing if there are no rows. */
void grid_print(const struct grid *grid, const struct terminal *terminal);
