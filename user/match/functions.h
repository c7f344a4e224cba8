/* Which function of a new build is which of an old one. */
#pragma once

#include "binary/binary.h"
#include "match/pairing.h"

struct function_match {
	struct binary *binaries[AGES];
	uint32_t *partners[AGES]; /* Both indexed like binary_functions(), and holding such indexes.
				   */
};

/* It borrows both. */
struct function_match *function_match_new(struct binary *old, struct binary *new);
void function_match_free(struct function_match *match);
DEFINE_OWNED(function_match, function_match_free)

/* For a function of the build of that age, the one in the other. NULL for none, and for NULL. */
const struct function *function_partner(const struct function_match *match, enum age age,
					const struct function *function);

void function_match_add(struct function_match *match, const struct function *old,
			const struct function *new);

/* Where a function stands in binary_functions(). */
static inline uint32_t function_index(struct binary *binary, const struct function *function)
{
	return function - (const struct function *)(void *)binary_functions(binary)->data;
}
