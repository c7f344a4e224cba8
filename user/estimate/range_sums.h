/*
 * Adds a value to every element of a range, as when a run of code covers many instructions. The
 * usual difference array would subtract, and cold code would then drown in the rounding errors of
 * the hot code before it. So this is a segment tree, which only adds.
 */
#pragma once

#include "estimate/sampled.h"

struct range_sums;

struct range_sums *range_sums_new(size_t places);
void range_sums_free(struct range_sums *sums);
DEFINE_OWNED(range_sums, range_sums_free)

/* Adds `part` to the places from `first` up to, but not including, `end`. */
void range_sums_add(struct range_sums *sums, size_t first, size_t end, const struct sampled *part);

/* Returns the total of each place. The array is valid until more is added. */
const struct sampled *range_sums_totals(struct range_sums *sums);
