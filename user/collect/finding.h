/* A line of what doctor says. */
#pragma once

#include "base/array.h"

struct finding {
	enum {
		FINDING_GOOD,
		FINDING_LIMITED,
		FINDING_BAD,
	} verdict;
	const char *subject;
	char *text; /* With the cure, unless all is well. */
};

/* Of struct finding. It owns their texts. */
GArray *findings_new(void);

void finding_add(GArray *findings, int verdict, const char *subject, const char *format, ...)
	G_GNUC_PRINTF(4, 5);
