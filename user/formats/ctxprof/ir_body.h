/*
 * One run through an IR function, as the machine code of a context shows it. A function that the
 * binary has inlined gets a body of its own, and one that the IR has inlined joins its caller's.
 */
#pragma once

#include "formats/ctxprof/activation.h"
#include "formats/ctxprof/ir_map.h"

/* The counts of the machine instructions from one place. */
struct place_tally {
	double most, sum; /* Over their machine blocks. */
	double branches;  /* The sum over those that are branches. */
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
	bool is_called;	  /* By an instruction with a known count. */
	bool is_seen;	  /* It may be in the machine code, as a call or inlined. */
	bool is_in_doubt; /* Its calls may be those of another site. */
	GSList *inlined;  /* Of struct body. */
};

/* A context that a body calls. */
struct body_call {
	const struct activation *callee;
	uint32_t site; /* Its number in the IR, or NO_SITE. */
};

struct body {
	const struct ir_function *function;
	bool has_run; /* An instruction of it, or of a body inlined in it. */
	/* Two for each place: in ordinary code, and in code that only exceptions reach. */
	struct place_tally *places;
	struct site_tally *sites; /* One for each, and a last for calls that match none. */
	GArray *calls;		  /* Of struct body_call. */
	GArray *evidence;	  /* ir_fit.h fills it in. */
};

struct body *body_new(const struct ir_function *function);
void body_free(struct body *body);
DEFINE_OWNED(body, body_free)
