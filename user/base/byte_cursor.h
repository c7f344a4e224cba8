/* Little-endian numbers from untrusted bytes. Past the end they are 0, and `overrun` is set. */
#pragma once

#include "base/array.h"

struct byte_cursor {
	const uint8_t *data;
	uint64_t size, position;
	bool overrun;
};

/* NULL counts as no bytes. */
static inline struct byte_cursor byte_cursor_of(GBytes *bytes)
{
	return (struct byte_cursor){.data = bytes ? g_bytes_get_data(bytes, NULL) : NULL,
				    .size = bytes ? g_bytes_get_size(bytes) : 0};
}

static inline uint64_t byte_cursor_left(const struct byte_cursor *cursor)
{
	return saturating_subtract(cursor->size, cursor->position);
}

/* Another cursor over the same bytes. */
static inline struct byte_cursor byte_cursor_at(const struct byte_cursor *cursor, uint64_t position)
{
	return (struct byte_cursor){cursor->data, cursor->size, position, position > cursor->size};
}

/* A cursor over the next `size` bytes, which this one skips. */
static inline struct byte_cursor byte_cursor_slice(struct byte_cursor *cursor, uint64_t size)
{
	cursor->overrun |= size > byte_cursor_left(cursor);
	if (cursor->overrun)
		return (struct byte_cursor){.overrun = true};
	cursor->position += size;
	return (struct byte_cursor){.data = cursor->data + cursor->position - size, .size = size};
}

static inline uint64_t byte_cursor_take(struct byte_cursor *cursor, unsigned bytes)
{
	struct byte_cursor slice = byte_cursor_slice(cursor, bytes);
	uint64_t value = 0;

	for (uint64_t i = 0; i < slice.size; i++)
		value |= (uint64_t)slice.data[i] << 8 * i;
	return value;
}

static inline uint64_t byte_cursor_leb128(struct byte_cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;

	do {
		byte = byte_cursor_take(cursor, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

/* Takes a string. Returns NULL if the bytes end before its terminating zero. */
static inline const char *byte_cursor_text(struct byte_cursor *cursor)
{
	uint64_t left = byte_cursor_left(cursor);
	uint64_t length = left ? strnlen((const char *)cursor->data + cursor->position, left) : 0;

	return (const char *)byte_cursor_slice(cursor, length + 1).data;
}
