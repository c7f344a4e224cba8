#pragma once

#include "base/error.h"

/* A whole file or pipe, if it has at most `limit` bytes. */
GBytes *input_read(const char *path, size_t limit, GError **error);
