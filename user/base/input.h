#pragma once

#include "base/error.h"

/* A whole file or pipe, if it has at most `limit` bytes. */
GBytes *input_read(const char *path, size_t limit, GError **error);

/* The SHA-256 of the first `size` bytes of an open file, in hex. NULL if they cannot be read. */
char *input_sha256(int fd, size_t size);
