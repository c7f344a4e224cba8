/* The pieces of WebAssembly's binary format that both sections and function bodies use. */
#pragma once

#include "base/byte_cursor.h"

/* Types are negative numbers of one byte. */
enum wasm_type {
	TYPE_I32 = -0x01,
	TYPE_V128 = -0x05,
	TYPE_FUNCREF = -0x10,
	TYPE_EXTERNREF = -0x11,
	TYPE_REF = -0x1c,
	TYPE_REF_NULL = -0x1d,
	TYPE_EMPTY = -0x40,
};

static inline uint64_t take_number(struct byte_cursor *cursor)
{
	return byte_cursor_leb128(cursor, false);
}

static inline void skip_numbers(struct byte_cursor *cursor, unsigned count)
{
	while (count-- > 0)
		take_number(cursor);
}

/* Takes a length, and then that many bytes. */
static inline struct byte_cursor take_sized(struct byte_cursor *cursor)
{
	return byte_cursor_slice(cursor, take_number(cursor));
}

/* Skips the type of a value or a block. Returns whether the GC proposal introduced that type. */
static inline bool skip_type(struct byte_cursor *cursor)
{
	int64_t type = byte_cursor_leb128(cursor, true);

	if (type == TYPE_REF || type == TYPE_REF_NULL)
		take_number(cursor);
	return type < TYPE_V128 && type != TYPE_FUNCREF && type != TYPE_EXTERNREF &&
	       type != TYPE_EMPTY;
}
