/*
 * V8 calls a module's functions through a table of jumps, which it points at their newest code. A
 * table of far jumps follows that, and then one of stubs that compile a function at its first call.
 */
#pragma once

#include "wasm/code.h"

struct jump_table {
	uint64_t address;
	uint64_t far_table, lazy_table;
	uint32_t imports, functions;
};

/* Of struct jump_table: one for each module in these regions, by address. */
GArray *jump_table_find_all(const struct memory *memory, GArray *regions,
			    const struct engine *engine);

/* The address of its NativeModule, by what codes_find() found. 0 if that does not tell. */
uint64_t jump_table_owner(const struct jump_table *table, GArray *codes);

/* Sets the address of each declared function's code. Leaves alone those that have none. */
void jump_table_read(const struct jump_table *table, const struct memory *memory,
		     const struct engine *engine, uint64_t *entries);
