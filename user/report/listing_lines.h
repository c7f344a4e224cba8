/* The source lines of a listing, and the time that was spent in each. */
#pragma once

#include "report/listing.h"

#define NO_LINE UINT32_MAX

/* An instruction of inlined code belongs to two lines. For other code they are the same. */
enum line_level {
	LINE_INNERMOST, /* The line that the instruction was compiled from. */
	LINE_OUTERMOST, /* The line of the listed function into which that was inlined. */
	LINE_LEVELS,
};

struct listed_line {
	const char *path;
	const char *file; /* The path's last part, unless another file has the same. */
	uint32_t number;
	const char *text; /* NULL if the source cannot be read. */
	uint64_t ns[LINE_LEVELS], kernel_ns[LINE_LEVELS];
};

struct instruction_source {
	uint32_t lines[LINE_LEVELS]; /* Indexes of the lines, or NO_LINE. */
	const char *inlined;	     /* The symbol of the innermost inlined function, or NULL. */
};

struct listing_lines {
	GArray *lines;			    /* Of struct listed_line. */
	struct instruction_source *sources; /* Indexed like the listing's instructions. */
	bool has_inlined_code;
};

/* The result must not outlive the listing's report. */
struct listing_lines *listing_lines_new(const struct listing *listing);
void listing_lines_free(struct listing_lines *lines);
DEFINE_OWNED(listing_lines, listing_lines_free)

/* Prints the lines that took the most time, or nothing if no line has any. */
void listing_lines_print_hottest(const struct listing_lines *lines, const struct report *report,
				 const struct terminal *terminal);
