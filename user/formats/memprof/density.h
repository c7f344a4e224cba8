/*
 * How often the blocks from one stack were accessed, in MemProf's unit: hundredths of an access for
 * each byte and second. clang takes a density of 0 for cold, and not for unknown. So a density in
 * its cold or hot range is given only if the samples prove it.
 */
#pragma once

#include "estimate/estimator.h"

#define MEMPROF_COLD_BELOW 5

/* `site` is the sum of the heap sites that share a stack. */
double memprof_density(const struct estimator *estimator, const struct heap_site *site);
