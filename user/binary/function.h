/* One function of a binary. */
#pragma once

#include "base/array.h"

/* Aliases and folded functions are one function. No two overlap. */
struct function {
	uint64_t address;
	uint64_t size;
	const char *name; /* Mangled. Without a symbol, "func_" and the address in hex. */
	/* For a local symbol, its position among those of that name, from 1. */
	uint32_t local_number;
	bool is_cold_part : 1; /* Split off another function, so a jump to it is not a call. */
	bool is_plt_stub : 1;  /* Named "puts@PLT". */
	bool is_unnamed : 1;
};

static inline bool function_covers(const struct function *function, uint64_t address)
{
	return address - function->address < function->size;
}

/* In an array of functions by address, the one that covers the address; or NULL. */
static inline const struct function *function_among(GArray *functions, uint64_t address)
{
	size_t rank = array_rank(functions, address);
	const struct function *function =
		rank ? &g_array_index(functions, struct function, rank - 1) : NULL;

	return function && function_covers(function, address) ? function : NULL;
}

/* V8's builtins are generated code, with frame pointers, though they come in a file. */
static inline bool is_generated_function(const struct function *function)
{
	return g_str_has_prefix(function->name, "Builtins_");
}

/* Whether it is start-up or exit code that the toolchain links into every program. */
static inline bool is_c_runtime_function(const struct function *function)
{
	static const char *const names[] = {"_start",
					    "_init",
					    "_fini",
					    "frame_dummy",
					    "register_tm_clones",
					    "deregister_tm_clones",
					    "__do_global_dtors_aux",
					    "__do_init",
					    "__do_fini",
					    "call_weak_fn",
					    NULL};

	return g_strv_contains(names, function->name);
}
