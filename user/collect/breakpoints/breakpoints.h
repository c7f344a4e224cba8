/*
 * Measures the instruction rate with hardware breakpoints, which turns sampled weights into counts.
 */
#pragma once

#include "collect/core/collector.h"

extern const struct collector_ops breakpoints_collector;
