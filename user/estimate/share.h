/* The confidence interval of a share of the samples, which needs no instruction rate. */
#pragma once

#include "estimate/sampled.h"

/* `samples` is the total. With none, the share was counted, so the interval is a single value. */
struct range share_range(double share, double samples);
