/* Tries each thing that a capture needs, on bpfprof itself. */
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

/* Of struct finding. To be freed. */
GArray *checkup_run(void);
