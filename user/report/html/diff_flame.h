/* The differential flame graph: the stacks of two profiles in one tree, matched by their names. */
#pragma once

#include "report/diff/diff.h"

/*
 * Frames refer to a function by its index among the diff's listed changes. Callers that have no
 * change of their own are added to `callers`, a JSON array, and are numbered on from there.
 */
json_t *diff_flame_part(const struct diff *diff, json_t *callers);
