/*
 * The rows for WebAssembly. A wasm module is a module whose id starts with "wasm-", and whose
 * addresses name a function and a byte of its body, since machine code differs from run to run.
 */
#pragma once

#include "profile/counts.h"

#define WASM_ID_PREFIX "wasm-"
#define WASM_OFFSET_BITS 24 /* V8 takes no body of more than 7,654,321 bytes. */
#define WASM_MAX_OFFSET ((UINT32_C(1) << WASM_OFFSET_BITS) - 1)

/* Functions are numbered as in the module, imports first. */
static inline location_t wasm_location(uint32_t module, uint32_t function, uint32_t offset)
{
	return location_make(module, ((uint64_t)function + 1) << WASM_OFFSET_BITS | offset);
}

static inline uint32_t wasm_function_of(location_t location)
{
	return (location_address(location) >> WASM_OFFSET_BITS) - 1;
}

/* A module in a V8. `module` is its address 0, or LOCATION_UNKNOWN for a V8 that we cannot read. */
struct wasm_load {
	location_t module;
	uint64_t v8_major, v8_minor;
	uint64_t imports, functions; /* The functions that it imports, and that it declares. */
	uint64_t copies;
};

/* A function that has run, before the capture or during it. */
struct wasm_tier {
	location_t function;
	/* How many compiled versions of it were seen, for each tier. */
	uint64_t baseline, optimized;
	/*
	 * The optimized versions for which V8 knew all indirect targets, and we know what it
	 * inlined.
	 */
	uint64_t informed;
};

/* A call that V8 replaced by the callee's body, so that no branch record shows it. */
struct wasm_inlining {
	location_t site, callee;
	uint64_t copies; /* In all the optimized code that was seen. */
};
