/* Hashes by which an instruction is known again in another build. None depends on an address. */
#pragma once

#include <stdint.h>

/* A hash of 0 means that the instruction says nothing at that level, as padding never does. */
struct shape {
	uint64_t exact;
	uint64_t constants; /* The operation and its constants, whatever registers it was given. */
	uint64_t operation;
	/* Of a conditional jump; else 0. Opposite conditions differ in the lowest bit. */
	uint8_t condition;
};

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value ^ hash >> 29) * UINT64_C(0x9e3779b97f4a7c15) + 1;
	return hash ^ hash >> 32;
}
