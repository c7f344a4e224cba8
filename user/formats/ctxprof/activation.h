/* The contexts that lie in one binary, each with its part of its function's counts. */
#pragma once

#include "formats/ctxprof/code.h"

/* All the calls that one context stands for. */
struct activation {
	struct code *code;
	/* In its caller's code. NULL if other code came between, or if the tree was full. */
	const struct step *site;
	struct activation *parent, *first_child, *next_sibling;
	bool is_under_root; /* Or is one itself. */
	bool has_counted_children;
	double entries;
	double share;  /* Of the function's counts, unless it has runs of its own. */
	uint64_t ns;   /* Sampled, with all that it called. */
	GArray *runs;  /* Of struct context_run; NULL if there are none. */
	GArray *times; /* The same, of struct context_time. */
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
 * Takes the activation's part off its code's unclaimed counts, and returns it, to be freed: for
 * each step a count or COUNT_UNKNOWN.
 */
double *activation_claim(const struct activation *activation);
void activation_claim_entries(const struct activation *activation);

/* Adds its runs, which it must have, to counts that are indexed like the steps of its code. */
void activation_add_runs(const struct activation *activation, double *counts);

/* Stands for all calls of the function that are not claimed yet. False if there are none. */
bool activation_of_rest(struct code *code, struct activation *rest);

static inline bool activation_is_root(const struct activation *activation)
{
	return activation->is_under_root &&
	       !(activation->parent && activation->parent->is_under_root);
}

/* What is known to have run never rounds to zero, which a compiler would take for cold. */
static inline uint64_t round_entries(double entries)
{
	return entries < 0x1p63 ? MAX((uint64_t)(entries + 0.5), 1) : UINT64_C(1) << 63;
}

#define activation_for_each_child(child, parent)                                                   \
	for (const struct activation *(child) = (parent)->first_child; (child);                    \
	     (child) = (child)->next_sibling)
