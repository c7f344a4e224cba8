/* Pairing the things of an old build with those of a new one, by a key that both have. */
#pragma once

#include "base/array.h"

enum age {
	OLD,
	NEW,
	AGES
};

#define NO_PARTNER UINT32_MAX

struct keyed {
	uint64_t key;
	uint32_t index;
};

enum ties {
	TIES_STAY_SINGLE,
	TIES_PAIR_IN_ORDER, /* Only if both builds have equally many with that key. */
};

typedef void pair_visitor(uint32_t old, uint32_t new, void *data);

/* Both arrays are of struct keyed, and get sorted. A key of 0 pairs with nothing. */
void pair_by_key(GArray *const things[AGES], enum ties ties, pair_visitor *visit, void *data);

uint32_t *partners_new(uint32_t count);

uint64_t hash_text(const char *text, size_t length);
