/* --wasm: the WebAssembly modules of Node processes. */
#pragma once

#include "collect/core/collector.h"

extern const struct collector_ops wasm_collector;
