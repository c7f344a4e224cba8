/* The tables with which BPF programs find a frame's caller, made from .eh_frame. */
#pragma once

#include "fixed_types.h"

#define STACK_WORD 8

/* How to find a frame's end (DWARF's CFA), which is where the stack pointer was before the call. */
enum frame_kind {
	FRAME_UNKNOWN,
	FRAME_ABOVE_SP,	 /* `frame_words` above the stack pointer. */
	FRAME_ABOVE_BP,	 /* Likewise, for the frame pointer. */
	FRAME_REALIGNED, /* At the address that is kept `frame_words` below the frame pointer. */
	FRAME_SAVED_SP, /* The entry's stack pointer is kept `frame_words` above the present one. */
	/* As FRAME_ABOVE_SP, but the saved registers are counted up from the stack pointer. */
	FRAME_ABOVE_SAVED,
	FRAME_OUTERMOST,  /* It has no caller. */
	FRAME_FOR_SIGNAL, /* A signal frame. It is recognized by its code, not by a table. */
};

#define MAX_FRAME_WORDS ((1 << 20) - 1)

/*
 * On x86-64 the return address is always the frame's last word. `saved` is how many words below the
 * end the caller's frame pointer is, or 0 if it is still in its register.
 */
#define MAX_BP_WORDS ((1 << 7) - 1)

/*
 * On arm64 the frame pointer is saved just below the return address, and either may still be in its
 * register. `saved` has a flag for each, and the position of the return address in words: below the
 * end for FRAME_ABOVE_SP, and otherwise above the register from which the end is counted.
 */
#define SAVED_POSITION_MASK 0x1f
#define SAVED_FRAME_POINTER 0x20
#define SAVED_RETURN_ADDRESS 0x40

struct frame_rule {
	__u32 frame_words : 20;
	__u32 saved : 7;
	__u32 kind : 3;
	__u32 is_counted : 1; /* Its function's entries have a probe in an exact capture. */
	__u32 is_root : 1;
};

/* For code that keeps a frame pointer. On arm64 that does not tell where the frame ends. */
#define X86_FRAME_POINTER_RULE                                                                     \
	{                                                                                          \
		2, 2, .kind = FRAME_ABOVE_BP                                                       \
	}
#define ARM64_FRAME_POINTER_RULE                                                                   \
	{                                                                                          \
		0, 1 | SAVED_FRAME_POINTER | SAVED_RETURN_ADDRESS, .kind = FRAME_ABOVE_BP          \
	}

/* A row applies until the next one. Addresses count from the start of the file's code. */
struct unwind_row {
	__u32 address;
	__u32 function; /* For a cold part, the function that it was split off. */
	struct frame_rule rule;
};

#define ROWS_PER_PAGE 256
#define MAX_UNWIND_PAGES (1 << 17)
#define NO_ROW 0xffffffff

struct unwind_page_key {
	__u32 table, page;
};

/* The last page of a table is filled up with rows at NO_ROW. */
struct unwind_page {
	struct unwind_row rows[ROWS_PER_PAGE];
};

/* Generated code has no rules, but JIT compilers keep a frame pointer. */
#define TABLE_OF_GENERATED_CODE 0

struct code_range {
	__u64 start, end;
	__u64 base; /* Where its table's address 0 is. */
	__u32 table, last_page;
};

#define MAX_CODE_RANGES 512
#define NO_RANGE (1ULL << 62)

/* What a process has mapped, keyed by space_program(). Unused ranges start at NO_RANGE. */
struct code_layout {
	__u64 space;   /* The space that the process was in when this was read. */
	__u64 version; /* A hash of the ranges. */
	struct code_range ranges[MAX_CODE_RANGES];
};

#define CACHED_RULES (1 << 16)
