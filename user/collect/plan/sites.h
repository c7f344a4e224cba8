/* A plan while it is made and solved: its sites, and the functions that they serve. */
#pragma once

#include "collect/plan/network.h"
#include "collect/plan/observations.h"

struct planned_function {
	const struct function *function;
	uint32_t entry_site;
	const char *note;	 /* Why it has no entry site, or no probes for its edges. */
	const char *solved_note; /* Why the last results did not give its counts. */
	GPtrArray *parts;	 /* If it has probes for its edges: itself, then its cold parts. */
};

/* A jump that may arrive at a function's first byte, and that has a site. */
struct watched_jump {
	uint64_t site;
	uint64_t address;
	uint64_t target; /* 0 if it is indirect. */
	/* If it jumps to this function, that is a loop and not an entry. May be NULL. */
	const struct function *loop;
};

struct plan {
	struct binary *binary;
	enum plan_depth depth;
	GArray *sites;
	/* This table and functions_by_address hold an index plus 1. */
	GHashTable *sites_by_address;
	GArray *functions; /* Of struct planned_function. */
	GHashTable *functions_by_address;
	GArray *jumps;		  /* Of struct watched_jump. */
	bool has_all_functions;	  /* So that every call inside the binary reaches a probe. */
	bool misses_jumps;	  /* Some tail jump cannot be probed. */
	GHashTable *owned_parts;  /* Cold parts that belong to a planned function. */
	struct table other_calls; /* Of struct counted_call: all that exact edges show. */
};

/* What one call of plan_solve() works with. */
struct solution {
	struct plan *plan;
	const struct plan_results *results;
	struct profile *profile;
	uint32_t module;
	GHashTable *touched; /* The functions in which a probe was hit, or was missing. */
};

/* Makes the site, or finds it and adds the flags. The pointer lasts until the next call. */
struct probe_site *plan_site(struct plan *plan, const struct instruction *instruction,
			     enum site_flags flags);

/* NO_SITE if there is none. */
uint32_t plan_site_number(const struct plan *plan, uint64_t address);

/*
 * The instruction on which a probe can tell where an indirect jump or call goes, or NULL. `first`
 * starts the straight run that leads to it.
 */
const struct instruction *plan_operand_place(const struct plan *plan,
					     const struct instruction *first,
					     const struct instruction *transfer,
					     struct probe_operand *operand);

/* NULL unless a planned function starts there. */
struct planned_function *plan_function_at(const struct plan *plan, uint64_t address);

/* The planned function that a PLT stub is named for, or NULL. */
struct planned_function *plan_function_behind(const struct plan *plan, const struct function *stub);

static inline const struct tally *site_tallies(const struct table *table, uint32_t site,
					       size_t *count)
{
	return table_range(table, site, (uint64_t)site + 1, count);
}
