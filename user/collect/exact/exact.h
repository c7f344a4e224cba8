/* --exact: uprobes that count every call, or every edge. */
#pragma once

#include "collect/core/collector.h"

extern const struct collector_ops exact_collector;
