/* What has been seen of the WebAssembly in one process's address space. */
#pragma once

#include "target/image.h"
#include "wasm/code.h"
#include "wasm/jump_table.h"
#include "wasm/module.h"

#define MAX_LOADED_MODULES 4096
/* For all files together, which must fit in the profile. */
#define WASM_FILES_LIMIT ((size_t)256 << 20)

/* The .wasm files of all spaces. They are shared, since a cluster's workers load the same ones. */
struct wasm_files {
	GHashTable *by_id; /* Of struct wasm_module. */
	size_t room;	   /* How many more bytes may be added. */
};

/* A NativeModule. Threads that compile the same file share one. */
struct loaded_module {
	struct jump_table table;
	uint64_t owner;			/* The NativeModule's address; 0 until that is found. */
	char *id;			/* Random until its file is found. */
	const struct wasm_module *file; /* May be NULL. */
	/* By declared function: its newest code, or 0, and what code_looks_optimized() said. */
	uint64_t *entries;
	bool *looks_optimized;
	bool is_gone;
};

struct known_code {
	struct code code;
	struct loaded_module *module;
	GArray *positions, *inlinings;
};

struct space {
	pid_t pid;
	struct image *generated; /* The profile's module for its machine code, or NULL. */
	const struct engine *engine;
	struct memory *memory;	/* NULL once it is gone. */
	GPtrArray *modules;	/* Of struct loaded_module, also those that were unloaded. */
	GArray *codes;		/* Of struct known_code, by start. V8 reuses no addresses. */
	uint64_t code_checksum; /* Of the bounds of its regions of code. */
	bool has_new_code;	/* Since the last space_read_heap(). */
	bool is_full;
};

struct space *space_new(pid_t pid, const struct engine *engine);
void space_free(struct space *space);

bool space_is_alive(struct space *space);

/* Finds new modules, and the code of their functions. Returns whether code has been mapped. */
bool space_read_tables(struct space *space);

/* Pairs modules with their files, and finds V8's records of their code. This takes longer. */
void space_read_heap(struct space *space, struct wasm_files *files);

/* NULL if it is in no known function. */
const struct known_code *space_code_at(const struct space *space, uint64_t address);
