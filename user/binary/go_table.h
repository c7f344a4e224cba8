/*
 * The table (pclntab) with which Go's runtime prints a stack, in the format of Go 1.18 and later.
 * Stripping cannot remove it. It has each function's name, lines, inlined calls and stack depths.
 */
#pragma once

#include "base/byte_cursor.h"
#include "binary/file.h"

struct go_table {
	struct binary *binary;
	struct byte_cursor names, unit_files, file_names, runs, functions;
	uint32_t function_count;
	uint64_t text;	      /* The base of offsets into the code. */
	uint64_t inline_base; /* The base of the offsets of inlined calls; 0 if it was not found. */
	uint8_t quantum;      /* The unit of lengths of code, in bytes. */
	bool has_start_lines; /* Go 1.20 added them. */
};

struct go_function {
	uint64_t address, limit; /* The limit is after any padding. */
	const char *name;
	/* Each is the offset of a list in `runs`, or 0. */
	uint32_t stack_depths, files, lines, inlined_calls;
	uint32_t first_file, start_line;
	uint32_t inline_offset;
	bool is_outermost;
};

/* A stretch of code in which one value, such as a line number, applies. */
struct go_run {
	uint64_t end;
	int32_t value;
};

struct go_inlined_call {
	const char *name;
	uint32_t start_line;
	uint64_t site; /* An instruction whose file and line are those of the call. */
};

/* The binary keeps it. NULL for one without Go code. */
const struct go_table *binary_go_table(struct binary *binary);

bool go_function_read(const struct go_table *table, uint32_t index, struct go_function *function);
bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function);
uint64_t go_function_size(const struct go_table *table, const struct go_function *function);

/*
 * Finds the run that covers the address in one of the function's lists. If the list ends before
 * that, returns false with its last run.
 */
bool go_run_at(const struct go_table *table, const struct go_function *function, uint32_t list,
	       uint64_t address, struct go_run *run);

/* Finds the innermost inlined call that covers the address. */
bool go_inlined_call_at(const struct go_table *table, const struct go_function *function,
			uint64_t address, struct go_inlined_call *call);

/* The string at that offset of `names` or `file_names`, or NULL. */
const char *go_text(const struct byte_cursor *strings, uint32_t offset);
