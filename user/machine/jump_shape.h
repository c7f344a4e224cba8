/* How an indirect jump finds its destination. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What the instructions that lead up to an indirect jump say about its destination. */
struct jump_shape {
	enum {
		JUMP_BY_POINTER, /* It could be anything, but is not read from an indexed table. */
		JUMP_BY_ADDRESS_TABLE,	/* Which may hold functions as well as labels. */
		JUMP_BY_RELATIVE_TABLE, /* Only a switch does that. */
		JUMP_AFTER_EPILOGUE,	/* A tail call, whatever the unwind tables say. */
	} kind;
	uint64_t table; /* 0 if it is not certain which. */
};

/* A jump to `base` plus an entry of a table, shifted left. Entries of 8 bytes are addresses. */
struct switch_form {
	uint64_t jump, table, base;
	uint64_t most_entries; /* By the check of the index; UINT64_MAX if none was found. */
	uint8_t entry_size, shift;
	bool is_signed;
};
