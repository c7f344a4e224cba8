/* A .wasm file: its functions and their names. The bytes may be hostile. */
#pragma once

#include "base/byte_cursor.h"
#include "base/cleanup.h"
#include "base/error.h"

#define WASM_MAGIC "\0asm\1\0\0\0"
#define WASM_MAGIC_SIZE 8

/* V8's own limits. */
#define WASM_SIZE_LIMIT ((size_t)1 << 30)
#define WASM_MAX_FUNCTIONS 1000000

struct wasm_function {
	struct byte_cursor body; /* From its locals on. */
	struct byte_cursor name; /* From the name section, else an export; may be empty. */
};

struct wasm_module {
	GBytes *bytes;
	uint32_t imports;  /* The imported functions, which come first in the numbering. */
	GArray *functions; /* Of struct wasm_function: the declared ones. */
	struct byte_cursor name;
	uint64_t memory_limit; /* The smallest of its memories' maximum sizes, in bytes. */
};

/* Takes a reference to the bytes. An error gives only the cause, for the caller to add context. */
struct wasm_module *wasm_module_parse(GBytes *bytes, GError **error);
void wasm_module_free(struct wasm_module *module);
DEFINE_OWNED(wasm_module, wasm_module_free)

/* NULL for an import, or if there is none. */
struct wasm_function *wasm_module_function(const struct wasm_module *module, uint64_t index);

/* Its id in a profile, from its content. */
char *wasm_module_id(GBytes *bytes);
