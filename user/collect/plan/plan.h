/* Where the probes of one binary go, and what their counts then mean. Nothing here knows BPF. */
#pragma once

#include "collect/plan/observations.h"

struct plan;

struct plan *plan_new(struct binary *binary, enum plan_depth depth);
void plan_free(struct plan *plan);
DEFINE_OWNED(plan, plan_free)

/*
 * Adds a function, which must not be a cold part or a PLT stub. With PLAN_ENTRIES this returns its
 * site, or NO_SITE if it has no safe one. Otherwise plan_complete() makes all the sites.
 */
uint32_t plan_add(struct plan *plan, const struct function *function);
void plan_complete(struct plan *plan);

/* Of struct probe_site; no two share an address, and each starts an instruction safe to probe. */
GArray *plan_sites(const struct plan *plan);

/* NO_SITE unless the function is planned and has a safe one. */
uint32_t plan_entry_site(const struct plan *plan, const struct function *function);

/* Adds the counted_* rows that the results prove. It leaves the tables unsorted. */
void plan_solve(struct plan *plan, const struct plan_results *results, struct profile *profile,
		uint32_t module);

/* After plan_solve(): adds context_runs. `tallies` is a sorted table of struct context_tally. */
void plan_solve_contexts(struct plan *plan, const struct plan_results *results,
			 const struct table *tallies, struct profile *profile, uint32_t module);

/* Once every plan is solved: adds the calls that its exact edges show and no callee's probe saw. */
void plan_add_other_calls(struct plan *plan, struct profile *profile);

/* After plan_solve(): why a chosen function, or its edges, went uncounted; else NULL. */
const char *plan_note(const struct plan *plan, const struct function *function);
