/* --heap: allocations, by call stack. */
#pragma once

#include "collect/core/collector.h"

extern const struct collector_ops heap_collector;
