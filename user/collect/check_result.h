/* One line of the output of `doctor`. */
#pragma once

#include "base/array.h"

struct check_result {
	enum {
		CHECK_GOOD,
		CHECK_LIMITED,
		CHECK_BAD,
	} verdict;
	const char *subject;
	char *text; /* It includes advice, unless the verdict is good. */
};

/* Of struct check_result. It owns their texts. */
GArray *check_results_new(void);

void check_result_add(GArray *results, int verdict, const char *subject, const char *format, ...)
	G_GNUC_PRINTF(4, 5);
