/* Compilers pack several numbers into a discriminator. */
#pragma once

#include <stdint.h>

struct discriminator {
	uint32_t base; /* Tells apart the blocks and calls of one line. */
	/* How many executions of the source one execution stands for, as after unrolling. */
	uint32_t copies;
	/* Tells apart copies of the code, among which the source's executions are split. */
	uint32_t copy_id;
};

/* clang's fields have 1, 7 or 14 bits each. */
static inline uint32_t discriminator_take_field(uint32_t *packed)
{
	uint32_t bits = *packed;

	if (bits & 1) {
		*packed >>= 1;
		return 0;
	}
	if (!(bits & 0x40)) {
		*packed >>= 7;
		return bits >> 1 & 0x1f;
	}
	*packed >>= 14;
	return (bits >> 1 & 0x1f) | (bits >> 7 & 0x7f) << 5;
}

static inline struct discriminator discriminator_unpack(uint32_t packed)
{
	uint32_t base = discriminator_take_field(&packed);

	return (struct discriminator){base, discriminator_take_field(&packed) ?: 1, 0};
}

/* From version 16 on, GCC's have 8, 7 and 11 bits. */
static inline struct discriminator discriminator_unpack_gcc(uint32_t packed)
{
	return (struct discriminator){packed & 0xff, (packed >> 8 & 0x7f) ?: 1,
				      packed >> 15 & 0x7ff};
}
