/* Where in the source an instruction is from. */
#pragma once

#include <stdint.h>

/* Scopes nested more deeply than this count as code of the scope around them. */
#define MAX_SCOPE_DEPTH 256

/*
 * A place in a function: that of the instruction itself, or of a call that was inlined. Unknown
 * fields are "" or 0. The strings are untrusted, and last as long as the debug_info.
 */
struct source_frame {
	const char *function; /* Mangled. */
	const char *file;
	uint32_t line, column;
	uint32_t discriminator; /* As the compiler encoded it. */
	uint32_t function_line; /* Where the function is declared. */
};
