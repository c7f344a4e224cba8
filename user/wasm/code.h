/*
 * Reads V8's own records of compiled code from its heap. They tell what the machine code cannot:
 * where it ends, which tier made it, which call is which, and which module it is from.
 */
#pragma once

#include "wasm/engine.h"
#include "wasm/memory.h"

/* A WasmCode. */
struct code {
	uint64_t start;
	uint64_t owner; /* The address of its NativeModule. */
	uint32_t size;
	uint32_t function; /* NO_FUNCTION for a table or a wrapper. */
	bool is_optimized;
	uint64_t tables; /* The address of its table of positions. The inlinings come next. */
	uint32_t positions_size, inlinings_size;
};

#define NO_FUNCTION UINT32_MAX

/* An instruction of the module. */
struct site {
	uint32_t function, offset;
};

struct position {
	uint64_t code_offset; /* The machine code from this offset on belongs to `site`. */
	struct site site;
};

struct inlining {
	struct site site;
	uint32_t callee;
};

/*
 * Of struct code, by start. It has whatever looks like a WasmCode, so check each one's owner. It
 * searches glibc's heaps, or all memory if `is_thorough`.
 */
GArray *codes_find(const struct memory *memory, GArray *regions, const struct engine *engine,
		   bool is_thorough);

/* Appends to arrays of struct position and struct inlining. Damaged tables leave them empty. */
void code_read_tables(const struct code *code, const struct memory *memory,
		      const struct engine *engine, GArray *positions, GArray *inlinings);

/* The .wasm file that a NativeModule was made from. NULL if it is not found, or is too large. */
GBytes *owner_read_file(uint64_t owner, const struct memory *memory, GArray *regions, size_t limit);
