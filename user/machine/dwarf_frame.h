/* Reading one row of a call-frame table through libdw, in the same way for every machine. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

/* Where a function keeps the value that a register had in its caller. */
struct register_place {
	enum {
		PLACE_ELSEWHERE, /* In another register, or wherever an expression says. */
		PLACE_UNDEFINED,
		PLACE_UNCHANGED,
		PLACE_IN_FRAME,
	} kind;
	uint64_t below_end; /* In bytes, for PLACE_IN_FRAME; else 0. */
};

/* Registers are numbered as DWARF does it. */
struct register_place dwarf_register_place(Dwarf_Frame *frame, int number);

/* False unless the frame ends at a constant distance above a register. */
bool dwarf_frame_end(Dwarf_Frame *frame, unsigned *number, uint64_t *distance);
