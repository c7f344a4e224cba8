/* Where in the source an instruction is from. */
#pragma once

#include <stdint.h>

/* Scopes nested more deeply than this count as code of the scope around them. */
#define MAX_SCOPE_DEPTH 256

/*
 * A place in a function: the instruction itself, or the call that was inlined there. What is not
 * known is "" or 0. The text comes from the target, and lasts as long as the debug_info.
 */
struct source_frame {
	const char *function; /* Mangled. */
	const char *file;
	uint32_t line, column;
	uint32_t discriminator; /* As the compiler encoded it. */
	uint32_t function_line; /* Where the function is declared. */
};
