#pragma once

#include "estimate/estimator.h"
#include "wasm/engine.h"
#include "wasm/module.h"

struct wasm_export {
	const struct profile *profile;
	const struct estimator *estimator;
	const struct module *module;
	const struct wasm_module *file;
	const struct engine *engine; /* That will read it. */
};

struct wasm_tally {
	uint32_t ran, optimized; /* As the file has it. */
	/* Functions that V8 had optimized, but that are not marked so for want of... */
	uint32_t without_slots, without_targets;
};

struct wasm_tally wasm_write_profile(const struct wasm_export *export, GString *out);
