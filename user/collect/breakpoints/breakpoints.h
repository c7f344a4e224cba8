/* The scale from sampled weight to executions, from hardware breakpoints. */
#pragma once

#include "collect/core/collector.h"

extern const struct collector_ops breakpoints_collector;
