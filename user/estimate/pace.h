/*
 * Samples fall by time, so a sampled weight says how often code would have run at one instruction a
 * nanosecond. The pace is how fast it really ran, and so turns a weight into executions.
 */
#pragma once

#include "profile/profile.h"

struct pace {
	double scale; /* Executions for each unit of weight. It is a guess if the doubt is large. */
	double doubt; /* The standard deviation of the scale's natural logarithm. */
};

/* How to read one row of samples. */
struct sighting {
	struct pace pace;
	/* The independent samples behind it. Branches to one place may share theirs. */
	double samples;
};

struct paces;

/* The profile must be sorted, and outlive the result. */
struct paces *paces_new(const struct profile *profile);
void paces_free(struct paces *paces);
DEFINE_OWNED(paces, paces_free)

struct pace paces_at(const struct paces *paces, location_t location);

struct sighting paces_of_branch(const struct paces *paces, const struct sampled_branch *branch);
struct sighting paces_of_run(const struct paces *paces, const struct sampled_run *run);

/* That of the program as a whole, for weights that belong to no one place. */
struct pace paces_overall(const struct paces *paces);

/* Whether anything was measured. If not, scales are good only for comparing with each other. */
bool paces_are_measured(const struct paces *paces);
