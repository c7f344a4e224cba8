/* --contexts and --heap: keeps BPF able to unwind each process, and records sampled stacks. */
#pragma once

#include "collect/core/collector.h"

extern const struct collector_ops stacks_collector;
