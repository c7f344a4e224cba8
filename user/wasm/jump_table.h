/*
 * V8 calls a module's functions through a table of jumps, which it points at their newest code.
 * After it comes a table of far jumps, and then one of lazy stubs, which compile a function at its
 * first call.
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

/* Finds the address of the table's NativeModule among the results of codes_find(); or 0. */
uint64_t jump_table_owner(const struct jump_table *table, GArray *codes);

/* Sets entries[i] to the code of each declared function, and skips those not yet compiled. */
void jump_table_read(const struct jump_table *table, const struct memory *memory,
		     const struct engine *engine, uint64_t *entries);
