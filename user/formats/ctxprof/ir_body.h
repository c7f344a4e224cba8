/*
 * A body holds what the machine code of one context says about one IR function. A function that
 * only the binary has inlined gets a body of its own. One that the IR has inlined too is part of
 * its caller's body.
 */
#pragma once

#include "formats/ctxprof/activation.h"
#include "formats/ctxprof/ir_map.h"

/* The counts of the machine instructions that come from one place in the source. */
struct place_tally {
	double most, sum; /* The maximum and the sum over their machine blocks. */
	double branches;  /* The sum over those that are conditional branches. */
	bool is_seen, has_branches;
};

static inline void place_tally_add(struct place_tally *total, const struct place_tally *part)
{
	total->most += part->most;
	total->sum += part->sum;
	total->branches += part->branches;
	total->is_seen |= part->is_seen;
	total->has_branches |= part->has_branches;
}

struct site_tally {
	double calls;
	bool is_called;	   /* A call instruction with a known count was matched to the site. */
	bool is_seen;	   /* The machine code may have this site, as a call or inlined. */
	bool is_ambiguous; /* The calls that were matched to it may belong to another site. */
	GSList *inlined;   /* Of struct body. */
};

/* A context that a body calls. */
struct body_call {
	const struct activation *callee;
	uint32_t site; /* Its number in the IR, or NO_SITE. */
};

struct body {
	const struct ir_function *function;
	bool has_run; /* Some instruction ran in it, or in a body that is inlined in it. */
	/*
	 * Each place has two tallies: for ordinary code, and for code that only exceptions reach.
	 */
	struct place_tally *places;
	/* Each call site has one, and an extra one collects the calls that match no site. */
	struct site_tally *sites;
	GArray *calls;	  /* Of struct body_call. */
	GArray *evidence; /* body_collect_evidence() fills this in. */
};

struct body *body_new(const struct ir_function *function);
void body_free(struct body *body);
DEFINE_OWNED(body, body_free)
