/* How often each instruction of a function ran in some of its calling contexts. */
#pragma once

#include "formats/ctxprof/activation.h"

struct context_counts;

struct call_target {
	const struct function *callee; /* NULL stands for all functions of other files. */
	double count;
};

/* For all calls of a function. `contexts` has all its activations, and gains a reference. */
struct context_counts *context_counts_of_all(const struct activations *activations,
					     const struct code *code, GPtrArray *contexts);

/* For the `entries` calls that `contexts` stand for. Without any, it has the odds of `all`. */
struct context_counts *context_counts_of_some(const struct context_counts *all, GPtrArray *contexts,
					      double entries);
void context_counts_free(struct context_counts *counts);
DEFINE_OWNED(context_counts, context_counts_free)

double context_count(const struct context_counts *counts, const struct insn *insn);

/* Returns an array of struct call_target for a call or a tail call. No count in it is zero. */
GArray *context_call_targets(const struct context_counts *counts, const struct insn *site);

/* Whether its branches, or the targets of its calls, go clearly otherwise than in all contexts. */
bool context_counts_differ(const struct context_counts *counts);

/* Appends to `found` the activations of `callee` that these contexts called from `site`. */
void context_find_callees(const struct context_counts *counts, const struct insn *site,
			  const struct function *callee, GPtrArray *found);
