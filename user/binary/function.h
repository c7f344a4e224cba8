/* One function of a binary. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Aliases and folded functions are one function. No two overlap. */
struct function {
	uint64_t address;
	uint64_t size;
	const char *name;      /* Mangled. Without a symbol, "func_" and the address in hex. */
	uint32_t local_number; /* For a local symbol, its rank from 1 among those of that name. */
	bool is_cold_part : 1; /* Split off another function; arriving there is no entry. */
	bool is_plt_stub : 1;  /* Named "puts@PLT". */
	bool is_unnamed : 1;
};

static inline bool function_covers(const struct function *function, uint64_t address)
{
	return address - function->address < function->size;
}
