/* What the tables for exceptions, .eh_frame and .gcc_except_table, say about functions. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/file.h"
#include "binary/function.h"

struct frame {
	uint64_t address, size;
	uint64_t exception_table; /* Its address, or 0. */
	/* If its first address has just the rules of its CIE, this identifies that CIE; else 0. */
	uint64_t initial_rules;
};

/* Of struct frame, by address. */
GArray *binary_frames(struct binary *binary);

/* The frame that starts exactly there, or NULL. */
const struct frame *binary_frame_at(struct binary *binary, uint64_t address);

/* Compilers leave an empty frame for a function that is unreachable, and so has no code. */
bool binary_has_empty_frame_at(struct binary *binary, uint64_t address);

/*
 * Whether the unwind tables show that the function has built a stack frame at that address. False
 * if they do not say.
 */
bool binary_is_inside_frame(struct binary *binary, uint64_t address);

/* The same tables as libdw reads them. The binary keeps the result, which may be NULL. */
Dwarf_CFI *binary_frame_rules(struct binary *binary);

/* Appends addresses, as uint64_t. They may repeat, and may lie in a cold part. */
void binary_landing_pads(struct binary *binary, const struct function *function, GArray *pads);
