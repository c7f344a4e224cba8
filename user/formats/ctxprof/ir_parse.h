/*
 * Parses one .ll file for ir_map.c. It understands only what clang prints, and not all of LLVM's
 * IR.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "formats/ctxprof/ir_function.h"

struct ir_alias {
	const char *name, *target;
	bool is_static;
};

struct ir_module {
	GPtrArray *functions; /* Those that have counters. */
	GArray *aliases;
	GHashTable *described; /* The names of all functions that debug info describes. */
};

/*
 * This changes the text, and keeps names in `strings`. The caller creates and frees the members of
 * `module`.
 */
bool ir_parse(char *text, GStringChunk *strings, struct ir_module *module, GError **error);

void ir_function_free(struct ir_function *function);
DEFINE_OWNED(ir_function, ir_function_free)
