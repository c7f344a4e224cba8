/* The versions of V8 that are known, and all that differs between them. */
#pragma once

#include "base/error.h"
#include "binary/binary.h"

struct v8_version {
	uint32_t major, minor;
};

/*
 * The offsets of fields in v8::internal::wasm::WasmCode. Its first two words are the same in all
 * versions.
 */
struct code_layout {
	uint8_t metadata; /* A pointer to tables of the next four sizes, one after the other. */
	uint8_t traps_size, relocations_size, positions_size, inlinings_size;
	uint8_t size, function, flags;
	uint8_t kind_bits; /* How many low bits of the flags hold the kind. The tier comes next. */
	uint8_t bytes_per_inlining; /* It starts with the callee and ends with the site. */
	bool has_position_flags;    /* A code delta has two low flag bits, not one sign bit. */
};

struct engine {
	unsigned node;
	struct v8_version v8;
	struct code_layout code;
	bool packs_jump_slots;	     /* On x86-64, 64 bytes hold twelve slots, not eight. */
	bool has_rapidhash;	     /* The hash that names a profile's file. */
	bool profiles_call_indirect; /* Such a call has a slot in a profile. */
	/* It also accepts a direct call with no case, on which 20 and 22 crash. */
	bool ignores_call_counts;
	bool has_draft_gc;  /* GC types and instructions are encoded unlike the standard's. */
	bool ignores_async; /* Only `new WebAssembly.Module` reads a profile. */
	const char *flags;  /* The flags with which node uses all of a profile. */
};

/* Whether the file has V8 in it. */
bool v8_version_of(struct binary *binary, struct v8_version *version);

const struct engine *engine_of_v8(struct v8_version version, GError **error);

/* From "24" or "v24.16.0". Failure is a usage error. */
const struct engine *engine_of_node(const char *version, GError **error);
