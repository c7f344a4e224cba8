/* One checksummed zstd frame, to and from memory. */
#pragma once

#include "base/error.h"

GBytes *compress_bytes(const void *data, size_t size);

/*
 * Refuses content of more than `limit` bytes, without unpacking it if the frame says its size. Only
 * then is errno EFBIG.
 */
GBytes *decompress_bytes(const void *data, size_t size, size_t limit, GError **error);
