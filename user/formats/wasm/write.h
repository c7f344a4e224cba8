#pragma once

#include "estimate/estimator.h"
#include "wasm/engine.h"
#include "wasm/module.h"

struct wasm_export {
	const struct profile *profile;
	const struct estimator *estimator;
	const struct module *module;
	const struct wasm_module *file;
	const struct engine *engine; /* The V8 that will read the profile. */
};

struct wasm_tally {
	/* How many functions the file marks as having run, and as optimized. */
	uint32_t ran, optimized;
	/*
	 * These count the functions that V8 had optimized, but that the file does not mark so,
	 * because their call sites could not be decoded or their indirect targets are unknown.
	 */
	uint32_t without_slots, without_targets;
};

struct wasm_tally wasm_write_profile(const struct wasm_export *export, GString *out);
