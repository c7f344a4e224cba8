/* What got hotter or colder from one profile to another, and how alike the two are. */
#pragma once

#include "report/diff/comparison.h"

struct diff {
	const struct report *reports[SIDES];
	struct comparison *listed; /* Gives the changes. */
	struct comparison *scored; /* Gives the overlap. */
};

/* Borrows the reports. */
struct diff *diff_new(const struct report *before, const struct report *after, enum measure measure,
		      GError **error);
void diff_free(struct diff *diff);
DEFINE_OWNED(diff, diff_free)

/* Fails, naming the likely cause, if the overlap is lower. */
bool diff_require_overlap(const struct diff *diff, double least, GError **error);

/* What a comparison's shares are of, such as "user time". */
const char *diff_whole_name(const struct comparison *comparison);

/* Sentences for readers, to be freed. Each is NULL where there is nothing to say. */
char *diff_kernel_text(const struct diff *diff);
char *diff_symbols_warning(const struct diff *diff);
char *diff_chance_note(const struct diff *diff);

void diff_print(const struct diff *diff, const struct terminal *terminal);
void diff_print_json(const struct diff *diff, FILE *out);
