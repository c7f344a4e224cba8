/* What libFuzzer's targets share. Each also builds as a seeded test, with mutate.c as its main. */
#pragma once

#include <stdlib.h>
#include <sys/mman.h>

#include "binary/binary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline struct binary *binary_of_bytes(const uint8_t *data, size_t size)
{
	int fd = memfd_create("fuzzed", 0);

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	g_unsetenv("DEBUGINFOD_URLS");
	return binary_open_fd(fd, "/nowhere/fuzzed", NULL, NULL);
}
