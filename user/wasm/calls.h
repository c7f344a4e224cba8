/* The call instructions of a function, which are the slots of its entry in V8's profile. */
#pragma once

#include "wasm/module.h"

enum call_kind {
	CALL_DIRECT,
	CALL_INDIRECT,
	CALL_REF,
};

/* Tail calls too. */
struct wasm_call {
	uint32_t offset; /* In the body. */
	enum call_kind kind;
	uint32_t callee; /* Of a direct call. */
};

/*
 * Of struct wasm_call, in the order of the body. V8 leaves out the calls that it takes for dead,
 * by rules that vary. So this is NULL unless every call is live by the rules of every version.
 */
GArray *wasm_calls(const struct wasm_module *module, const struct wasm_function *function,
		   bool has_draft_gc);

bool wasm_is_call_at(const struct wasm_function *function, uint32_t offset);
