/* A call stack in a report: a place, and the calls that led to its context. */
#pragma once

#include "profile/context_tree.h"
#include "report/section.h"

/* Stacks are long and can be millions, so no list has more. The pprof and folded exports have all.
 */
#define MOST_STACKS_LISTED 100

static inline size_t stack_rows(const struct report *report, size_t count)
{
	return MIN(report_rows(report, count), MOST_STACKS_LISTED);
}

/* Fills the next cell, as in "lex < parse+0x1c < main+0x8". The node may be NULL. */
void grid_add_stack(struct grid *grid, const struct report *report, const struct terminal *terminal,
		    struct stack_frame leaf, const struct context_node *node);

/* Says how many of `count` stacks were not listed, if any. */
void print_hidden_stacks(const struct report *report, const struct terminal *terminal,
			 size_t count);

/*
 * Warns if stacks were recorded for only a part of the CPU time, as after a merge with captures
 * that lack them.
 */
void print_partial_coverage(const struct profile *profile, const struct terminal *terminal,
			    enum total part);

json_t *stack_json(const struct report *report, struct stack_frame leaf,
		   const struct context_node *node);
