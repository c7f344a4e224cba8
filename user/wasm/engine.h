/* The versions of V8 that are known, and all that differs between them. */
#pragma once

#include "base/error.h"
#include "binary/binary.h"

struct v8_version {
	uint32_t major, minor;
};

/* Where v8::internal::wasm::WasmCode keeps things. Its first two words never move. */
struct code_layout {
	uint8_t metadata; /* A pointer to tables of the next four sizes, one after the other. */
	uint8_t traps_size, relocations_size, positions_size, inlinings_size;
	uint8_t size, function, flags;
	uint8_t kind_bits;	    /* The lowest of the flags; the tier comes next. */
	uint8_t bytes_per_inlining; /* It starts with the callee and ends with the site. */
	bool has_position_flags;    /* Two bits below each step in the code, instead of its sign. */
};

struct engine {
	unsigned node;
	struct v8_version v8;
	struct code_layout code;
	bool packs_jump_slots;	     /* On x86-64: twelve to 64 bytes, not eight. */
	bool has_rapidhash;	     /* For the name of a profile. */
	bool profiles_call_indirect; /* Such a call has a slot in a profile. */
	bool ignores_call_counts; /* It also takes a direct call with no case; 20 and 22 crash. */
	bool has_draft_gc;	  /* GC types and instructions are encoded unlike the standard's. */
	bool ignores_async;	  /* Only `new WebAssembly.Module` reads a profile. */
	const char *flags;	  /* With which node uses all of a profile. */
};

/* Whether the file has V8 in it. */
bool v8_version_of(struct binary *binary, struct v8_version *version);

const struct engine *engine_of_v8(struct v8_version version, GError **error);

/* From "24" or "v24.16.0". Failure is a usage error. */
const struct engine *engine_of_node(const char *version, GError **error);
