/* A place where one function of a binary refers to code in another. */
#pragma once

#include "base/array.h"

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
