/* The machine code that ran in one binary, with its counts over all contexts. */
#pragma once

#include "flow/flow.h"

#define COUNT_UNKNOWN (-1.0)
#define NO_SITE UINT32_MAX

/* An instruction. */
struct step {
	uint64_t address;
	uint64_t block; /* Its first address. */
	uint32_t site;	/* Its rank among the function's calls and tail calls, or NO_SITE. */
	uint8_t length;
	enum transfer transfer : 8;
	bool is_nop;
	bool is_exceptional; /* Only an exception leads there. */
	/* Of a direct call or tail call: what it names, and what that is past any PLT stub. */
	const struct function *named, *target;
	double count;
	double outside_calls; /* How many of its calls went to other files. */
	double unclaimed;     /* What no exported context has taken of it yet. */
};

/* Calls that stay in the binary: all direct ones, even if never seen, and the indirect that were.
 */
struct code_call {
	const struct step *step;
	const struct function *callee;
	double count;
};

/* A function together with the cold parts that were split off it. */
struct code {
	const struct function *function;
	char *name;    /* As in the source: mangled, without the suffix of a clone. */
	GArray *steps; /* Of struct step, by address. */
	GArray *calls; /* Of struct code_call. */
	bool has_run;
	bool has_blocks; /* Otherwise only calls have known counts. */
	double entries;
	bool has_guessed_entries; /* No probe and no sample saw one. */
	/* These are kept by activation.h. */
	unsigned contexts;
	double context_entries, unclaimed_entries;
	bool is_claimed;
};

struct program {
	struct flow *flow;
	GPtrArray *codes;
	GHashTable *codes_by_part, *functions_by_name;
};

struct program *program_new(struct flow *flow);
void program_free(struct program *program);
DEFINE_OWNED(program, program_free)

/* Takes a cold part too. NULL for NULL, and for a PLT stub. */
struct code *program_code(struct program *program, const struct function *function);

/* The instruction that covers the address, or NULL. */
struct step *code_step_at(const struct code *code, uint64_t address);

static inline size_t code_index(const struct code *code, const struct step *step)
{
	return step - (const struct step *)(void *)code->steps->data;
}
