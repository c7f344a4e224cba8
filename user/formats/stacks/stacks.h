/* A profile as viewers see it: a list of call stacks, each with some values. */
#pragma once

#include "formats/format.h"
#include "profile/context_tree.h"

enum metric {
	METRIC_SAMPLES,
	METRIC_CPU,
	METRIC_CALLS,
	METRIC_ALLOC_OBJECTS,
	METRIC_ALLOC_SPACE,
	METRIC_INUSE_OBJECTS,
	METRIC_INUSE_SPACE,
	METRIC_COUNT
};

struct metric_name {
	const char *name, *unit;
};

extern const struct metric_name metric_names[METRIC_COUNT];

struct stack {
	struct stack_frame leaf;
	const struct context_node *node; /* NULL if the stack was not recorded. */
	/* If `node` is NULL, this is a caller from the call graph, if any. */
	struct stack_frame caller;
	uint64_t values[METRIC_COUNT];
};

struct stacks {
	const struct export_job *job;
	struct context_tree *tree;
	/*
	 * Of struct stack. Only those that are under a root and end in a chosen module are listed.
	 */
	GArray *list;
	bool has[METRIC_COUNT];
	enum metric main_metric;
	/*
	 * The profile has no stacks, so time was divided among callers by their numbers of calls.
	 */
	bool has_estimated_callers;
};

/* The settings of any job that is passed to stacks_new(). Only the folded format uses `metric`. */
struct stack_settings {
	char **root_globs;
	char *metric;
};

#define STACK_ROOT_FLAG                                                                            \
	{                                                                                          \
		"root", FLAG_LIST, offsetof(struct stack_settings, root_globs),                    \
			"Start stacks at these functions (may be repeated)", "GLOB"                \
	}

/* Fails if there is no stack at all. */
struct stacks *stacks_new(const struct export_job *job, GError **error);
void stacks_free(struct stacks *stacks);
DEFINE_OWNED(stacks, stacks_free)

/* Fills in the frames, innermost first, and returns how many there are. */
size_t stack_frames(const struct profile *profile, const struct stack *stack,
		    struct stack_frame frames[MAX_STACK_FRAMES]);

/* Whether --module, if it was given, matches the location's module. */
bool export_includes(const struct export_job *job, location_t location);
