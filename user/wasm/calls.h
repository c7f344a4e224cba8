/* Lists a function's call instructions. V8's profile has one slot for each. */
#pragma once

#include "wasm/module.h"

enum call_kind {
	CALL_DIRECT,
	CALL_INDIRECT,
	CALL_REF,
};

/* This includes tail calls. */
struct wasm_call {
	uint32_t offset; /* In the body. */
	enum call_kind kind;
	uint32_t callee; /* Of a direct call. */
};

/*
 * Of struct wasm_call, in the order of the body. V8 gives no slot to a call that it thinks is dead,
 * by rules that vary with its version. So this is NULL unless every call is live in every version.
 */
GArray *wasm_calls(const struct wasm_module *module, const struct wasm_function *function,
		   bool has_draft_gc);

bool wasm_is_call_at(const struct wasm_function *function, uint32_t offset);
