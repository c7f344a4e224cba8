/* The machine code that ran in one binary, with its counts over all contexts. */
#pragma once

#include "flow/flow.h"

#define COUNT_UNKNOWN (-1.0)
#define NO_SITE UINT32_MAX

/* A machine instruction and its count. */
struct insn {
	uint64_t address;
	uint64_t block; /* The address at which its basic block starts. */
	uint32_t site;	/* Its rank among the function's calls and tail calls, or NO_SITE. */
	uint8_t length;
	enum transfer transfer : 8;
	bool is_nop;
	bool is_exceptional; /* Only an exception leads there. */
	/*
	 * For a direct call or tail call, `named` is the function at its target address. `target`
	 * is the same, or the function behind it if that is a PLT stub.
	 */
	const struct function *named, *target;
	double count;
	double outside_calls; /* How many of its calls went to other files. */
	double unclaimed;     /* The part of `count` that no exported context has taken yet. */
};

/* A call within the binary. Every direct call has one, and each indirect target that was seen. */
struct code_call {
	const struct insn *insn;
	const struct function *callee;
	double count;
};

/* A function together with the cold parts that were split off it. */
struct code {
	const struct function *function;
	char *name;    /* The mangled name, without the suffix of a clone. */
	GArray *insns; /* Of struct insn, by address. */
	GArray *calls; /* Of struct code_call. */
	bool has_run;
	bool has_blocks; /* If this is false, only its calls have known counts. */
	double entries;
	bool has_guessed_entries; /* No probe or sample saw an entry, so `entries` is inferred. */
	/* activation.c maintains the remaining members. */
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

/*
 * Finds or builds the code of a function. A cold part leads to the code that it is part of. Returns
 * NULL for NULL and for a PLT stub.
 */
struct code *program_code(struct program *program, const struct function *function);

/* The instruction that covers the address, or NULL. */
struct insn *code_insn_at(const struct code *code, uint64_t address);

static inline size_t code_index(const struct code *code, const struct insn *insn)
{
	return insn - (const struct insn *)(void *)code->insns->data;
}
