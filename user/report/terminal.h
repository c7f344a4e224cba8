/* Text and tables that fit a terminal. Whatever is passed in is made printable here. */
#pragma once

#include <stdio.h>

#include "base/array.h"
#include "base/cleanup.h"

#define NARROWEST_TERMINAL 20

struct terminal {
	FILE *out;
	unsigned width; /* 0 for a file or pipe, where no name is shortened. */
	bool has_colour;
};

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_HOT,
	STYLE_WARM,
	STYLE_COLD,
};

/* Honours COLUMNS, NO_COLOR and TERM=dumb. */
struct terminal terminal_open(FILE *out);

/* A reader of stdout that leaves early, as `head` does, is no error. Call these around printing. */
void stdout_begin(void);
void stdout_end(void);

/* A heading is a title with a blank line before it. */
void terminal_title(const struct terminal *terminal, const char *format, ...) G_GNUC_PRINTF(2, 3);
void terminal_heading(const struct terminal *terminal, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A label, and a text that wraps beside it. */
void terminal_fact(const struct terminal *terminal, int label_width, const char *label,
		   const char *text);

/* The same for a shell's command, which must be printable. It can be copied even if it wraps. */
void terminal_command(const struct terminal *terminal, int label_width, const char *label,
		      const char *command);

/* A paragraph, wrapped at spaces and indented as tables are. */
void terminal_text(const struct terminal *terminal, enum style style, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* The style for something that takes this share of the whole. */
enum style heat_style(double share);
const char *style_start(const struct terminal *terminal, enum style style);
const char *style_end(const struct terminal *terminal, enum style style);

/* The width in columns of a text that is already printable. */
unsigned text_width(const char *text);

/* Printable text in at most `width` columns. C++ names lose parameters and templates first. */
char *text_fit(const char *text, unsigned width);

/* The same, for text whose start says the most. */
char *text_cut(const char *text, unsigned width);
