/*
 * How densely a stack's blocks were accessed, in MemProf's unit: hundredths of an access for each
 * byte and second. clang takes a density of 0 for cold, not for unknown, so one in its cold or hot
 * range is given only on evidence.
 */
#pragma once

#include "estimate/estimator.h"

#define MEMPROF_COLD_BELOW 5

/* For the sum of the heap sites that share a stack. */
double memprof_density(const struct estimator *estimator, const struct heap_site *site);
