/* How sure a share of the samples is. It needs no pace. */
#pragma once

#include "estimate/sampled.h"

/* `samples` is the number in the whole. Without any, nothing was left to chance. */
struct range share_range(double share, double samples);
