/*
 * Adding profiles up. Merging is associative and commutative, so a fleet can be reduced in any
 * tree: every count saturates, and where two profiles disagree (a module's path, a symbol's name)
 * a fixed rule chooses. Sampled and counted rows stay in their own tables.
 */
#pragma once

#include "profile/profile.h"

/*
 * Adds `part` to `sum`; on failure `sum` is unchanged. The symbols of both must be sorted, as they
 * are in a profile that is new, was read or has only been merged into.
 */
bool profile_merge(struct profile *sum, const struct profile *part, GError **error);

/*
 * Call after the last merge. Numbers the modules by id and sorts the rows, so that the look-ups
 * work and any order and grouping of the same parts encodes to the same bytes.
 */
void profile_canonicalize(struct profile *profile);

/*
 * Makes the profile count `weight` (above 0) times. Unless that is 1, nothing in it is exact any
 * more. Numbers of records, samples and captures stay, since a weight adds no evidence.
 */
void profile_weigh(struct profile *profile, double weight);

struct profile *profile_copy(const struct profile *profile);
