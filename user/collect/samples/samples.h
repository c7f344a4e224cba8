/* Branch records and kernel time, from an event on each CPU. */
#pragma once

#include "collect/core/collector.h"

extern const struct collector_ops samples_collector;
