/* What the drivers share. Each is run as `DRIVER INPUT ROUNDS`, where 0 rounds never end. */
#pragma once

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static inline uint64_t checksum_add(uint64_t sum, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sum = sum * 31 + ((const unsigned char *)data)[i];
	return sum;
}

static inline int drive(int argc, char **argv, uint64_t (*run_round)(const char *input))
{
	if (argc != 3)
		errx(2, "usage: %s INPUT ROUNDS", argv[0]);

	long rounds = strtol(argv[2], NULL, 10);
	for (long done = 0; rounds == 0 || done < rounds; done++) {
		printf("%016" PRIx64 "\n", run_round(argv[1]));
		fflush(stdout);
	}
	return 0;
}
