/* How the functions of a binary reach into each other, from one pass over all its code. */
#pragma once

#include "binary/instruction.h"

enum reference_kind {
	REFERENCE_JUMP,
	REFERENCE_CALL, /* Only those that do not go to a function's first byte. */
	REFERENCE_TABLE,
	REFERENCE_LANDING_PAD,
	REFERENCE_SYMBOL,
};

struct reference {
	uint64_t to;
	uint64_t from; /* An instruction; for the last three kinds, its function. */
	enum reference_kind kind;
};

struct references {
	GArray *code;	/* Of struct reference, by `to`: those that leave their function. */
	GArray *tables; /* Of struct table_start, by address. */
};

/* The binary keeps the result. In a stripped file, this can reveal more cold parts. */
const struct references *binary_references(struct binary *binary);
void references_free(struct references *references);

/* Those that lead into the function. */
const struct reference *references_into(struct binary *binary, const struct function *function,
					size_t *count);

/* The function that a cold part was split off. Any other function is its own. */
const struct function *binary_whole_function(struct binary *binary, const struct function *part);
