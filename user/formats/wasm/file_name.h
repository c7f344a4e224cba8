#pragma once

#include "wasm/engine.h"

#define WASM_PROFILE_PREFIX "profile-wasm-"

/* The name under which this V8 looks for the profile of a module. */
char *wasm_profile_name(GBytes *module, const struct engine *engine);
