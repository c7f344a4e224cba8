/* What samples and probes have shown of one file's functions, and so which to probe next. */
#pragma once

#include "collect/probes/set.h"

struct surveyed_function {
	uint32_t site;
	bool was_sampled;
	bool is_planned; /* Until it is set, `site` means nothing. After that, it may be NO_SITE. */
};

struct survey {
	struct probe_set *set;
	struct surveyed_function *functions; /* Indexed like binary_functions(). */
	uint32_t count;
	GArray *queue; /* Indices of the functions that await a probe; the next is last. */
};

struct survey *survey_new(struct probe_set *set);
void survey_free(struct survey *survey);

void survey_see_branch(struct survey *survey, const struct sampled_branch *branch);

/* Queues the functions not known to have run, those that lie closest to one that did first. */
void survey_refill(struct survey *survey);

/* Takes up to `count` sites from the queue. The caller frees the array. */
GArray *survey_next_sites(struct survey *survey, unsigned count);
