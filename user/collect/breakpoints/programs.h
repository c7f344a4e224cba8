/* What samples say of the functions of one program: which suit a trial, and what they predicted. */
#pragma once

#include "collect/core/recording.h"

struct candidate {
	const struct image *image; /* Only ever compared, as it may have been unloaded. */
	uint64_t address;
	double weight_per_ns; /* Of CPU time, lately. */
};

/* Counted entries, and the sampled weight that stood for as much time. */
struct evidence {
	double entries, weight;
	uint64_t records;
};

struct program;

struct program *program_new(void);
void program_free(struct program *program);

void program_see_time(struct program *program, uint64_t ns);
void program_see_branch(struct program *program, const struct image *target,
			const struct sampled_branch *branch);

/* Of struct candidate: all that have been called lately. To be freed. */
GArray *program_candidates(const struct program *program);

/* A trial has found that many entries in that much undisturbed CPU time. */
void program_add_trial(struct program *program, const struct candidate *candidate, double entries,
		       double ns);

/*
 * After a drain: holds its trials against the samples of the same stretch of time, which had no
 * say in choosing them. Samples took `cost_share` of that time. False once it has long been idle.
 */
bool program_settle(struct program *program, double cost_share, struct evidence *sum);
