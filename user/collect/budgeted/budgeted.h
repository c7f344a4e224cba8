/* --probes: uprobes on cold code, which are retired as it warms. */
#pragma once

#include "collect/core/collector.h"

extern const struct collector_ops budgeted_collector;
