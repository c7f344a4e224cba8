/* The calling contexts within one binary, each with its share of its function's counts. */
#pragma once

#include "formats/ctxprof/code.h"

/* An activation is one calling context: all the calls of a function that had the same stack. */
struct activation {
	struct code *code;
	/*
	 * The call instruction in the parent. It is NULL if code of another file came between them,
	 * or if the capture's tree was full.
	 */
	const struct insn *site;
	struct activation *parent, *first_child, *next_sibling;
	bool is_under_root; /* This is true of a root too. */
	bool has_counted_children;
	double entries;
	double share;  /* Its share of the function's counts, for use if it has no `runs`. */
	uint64_t ns;   /* Its sampled CPU time, including its callees. */
	GArray *runs;  /* Of struct context_run; NULL if there are none. */
	GArray *times; /* Of struct context_time; NULL if there are none. */
};

struct activations {
	struct program *program;
	GPtrArray *all; /* Each comes after its parent. */
	bool is_sampled;
};

/* Fails if the profile has no contexts. `root_globs` may be NULL. */
struct activations *activations_new(struct flow *flow, char *const *root_globs, GError **error);
/* The same, but it also fails if no context in the binary is under a root. */
struct activations *activations_new_rooted(struct flow *flow, char *const *root_globs,
					   GError **error);
void activations_free(struct activations *activations);
DEFINE_OWNED(activations, activations_free)

/*
 * Returns the activation's count for each instruction, or COUNT_UNKNOWN, to be freed. They are
 * subtracted from the function's unclaimed counts, so that no execution is exported twice.
 */
double *activation_claim(const struct activation *activation);
void activation_claim_entries(const struct activation *activation);

/* Adds its runs, which it must have, to counts that are indexed like the instructions of its code.
 */
void activation_add_runs(const struct activation *activation, double *counts);

/*
 * Makes an activation for the calls of the function that no exported context has claimed. Returns
 * false if there are none.
 */
bool activation_of_rest(struct code *code, struct activation *rest);

static inline bool activation_is_root(const struct activation *activation)
{
	return activation->is_under_root &&
	       !(activation->parent && activation->parent->is_under_root);
}

/*
 * Code that is known to have run never gets a count of zero, which a compiler would take for cold.
 * The upper limit leaves room to add counts.
 */
static inline uint64_t round_entries(double entries)
{
	return entries < 0x1p63 ? MAX((uint64_t)(entries + 0.5), 1) : UINT64_C(1) << 63;
}

/* The same for code that may not have run. Unlike saturating_round(), it keeps 0.1 apart from 0. */
static inline uint64_t round_count(double count)
{
	return count > 0 ? round_entries(count) : 0;
}

#define activation_for_each_child(child, parent)                                                   \
	for (const struct activation *(child) = (parent)->first_child; (child);                    \
	     (child) = (child)->next_sibling)
