/*
 * V8 names a profile by the hash of its module. It uses its hash for strings, which for a long one
 * depends only on the length.
 */
#include "formats/wasm/file_name.h"

#include "base/byte_cursor.h"

#define LONGEST_HASHED 16383
#define HASH_BITS 30
#define INSTEAD_OF_ZERO 27
#define RAPID_LANES 3
#define RAPID_STEP 16

static const uint64_t secrets[RAPID_LANES] = {0x2d358dccaa6c78a5, 0x8bb84b93962eacc9,
					      0x4b33a62ed433d4a3};

static uint32_t jenkins_hash(struct byte_cursor bytes)
{
	uint32_t hash = 0;

	for (size_t i = 0; i < bytes.size; i++) {
		hash += bytes.data[i];
		hash += hash << 10;
		hash ^= hash >> 6;
	}
	hash += hash << 3;
	hash ^= hash >> 11;
	return hash + (hash << 15);
}

static uint64_t mix(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static unsigned __int128 multiply_words(struct byte_cursor *bytes, uint64_t secret, uint64_t seed)
{
	uint64_t first = byte_cursor_take(bytes, sizeof(uint64_t)) ^ secret;

	return (unsigned __int128)first * (byte_cursor_take(bytes, sizeof(uint64_t)) ^ seed);
}

static uint64_t mix_words(struct byte_cursor *bytes, uint64_t secret, uint64_t seed)
{
	unsigned __int128 product = multiply_words(bytes, secret, seed);

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* This handles only inputs of more than 16 bytes, which any module with a function has. */
static uint32_t rapid_hash(struct byte_cursor bytes)
{
	const size_t stride = RAPID_LANES * RAPID_STEP;
	uint64_t seed = mix(secrets[0], secrets[1]) ^ bytes.size;

	if (bytes.size > stride) {
		uint64_t lanes[RAPID_LANES] = {seed, seed, seed};

		while (byte_cursor_left(&bytes) >= stride) {
			for (size_t i = 0; i < RAPID_LANES; i++)
				lanes[i] = mix_words(&bytes, secrets[i], lanes[i]);
		}
		seed = lanes[0] ^ lanes[1] ^ lanes[2];
	}
	if (byte_cursor_left(&bytes) > RAPID_STEP)
		seed = mix_words(&bytes, secrets[2], seed ^ secrets[1]);
	if (byte_cursor_left(&bytes) > RAPID_STEP)
		seed = mix_words(&bytes, secrets[2], seed);

	struct byte_cursor tail = byte_cursor_at(&bytes, bytes.size - RAPID_STEP);
	unsigned __int128 product = multiply_words(&tail, secrets[1], seed);
	return mix((uint64_t)product ^ secrets[0] ^ bytes.size,
		   (uint64_t)(product >> 64) ^ secrets[1]);
}

char *wasm_profile_name(GBytes *module, const struct engine *engine)
{
	const struct byte_cursor bytes = byte_cursor_of(module);
	uint32_t hash = bytes.size;

	if (bytes.size <= LONGEST_HASHED)
		hash = (engine->has_rapidhash ? rapid_hash : jenkins_hash)(bytes) %
				       (1U << HASH_BITS)
			       ?: INSTEAD_OF_ZERO;
	return g_strdup_printf(WASM_PROFILE_PREFIX "%08x", hash << 2 | 2);
}
