/* One checksummed zstd frame, to and from memory. */
#pragma once

#include "base/error.h"

/* zstd's levels. */
enum compression {
	COMPRESS_QUICKLY = -5,
	COMPRESS_WELL = 3,
};

GBytes *compress_bytes(const void *data, size_t size, enum compression compression);

/*
 * Refuses content of more than `limit` bytes, without unpacking it if the frame gives its size.
 * errno is EFBIG after that failure, and after no other.
 */
GBytes *decompress_bytes(const void *data, size_t size, size_t limit, GError **error);
