/* What one capture, or a merge of many, found. counts.h describes the rows of its tables. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "profile/contexts.h"
#include "profile/counts.h"
#include "profile/table.h"
#include "profile/wasm.h"
#include "stop_reason.h"

#define MAX_COMMANDS 256

/* The file hash of a module whose counts come from different files with the same build id. */
#define MIXED_FILE_HASH "mixed"

struct machine;

enum total {
#define TOTAL(constant, name) TOTAL_##constant,
#include "profile/totals.def"
#undef TOTAL
	TOTAL_COUNT
};

enum loss {
#define LOSS(constant, name, description) LOSS_##constant,
#include "profile/losses.def"
#undef LOSS
	LOSS_COUNT
};

extern const char *const total_names[TOTAL_COUNT];
extern const char *const loss_names[LOSS_COUNT];
extern const char *const loss_descriptions[LOSS_COUNT];
extern const char *const stop_names[STOP_REASON_COUNT];
extern const char *const stop_descriptions[STOP_REASON_COUNT];

enum symbol_flags {
	SYMBOL_COLD_PART = 1 << 0,
	SYMBOL_PLT_STUB = 1 << 1,
	SYMBOL_UNNAMED = 1 << 2, /* The name is made up from the address. */
};

/* Kept for each function that the tables mention, so that a report needs no binary. */
struct symbol {
	uint64_t address, size;
	const char *name; /* Mangled. */
	const char *note; /* Why it, or its edges, could not be counted; else "". */
	uint32_t flags;
};

/* An ELF file, a WebAssembly module, or the generated code of one process. */
struct module {
	uint32_t number;
	const char *id; /* See binary_id(); generated code has "jit-" and a random number. */
	const char *loaded_hash; /* See binary_loaded_hash(); or NULL. */
	const char *file_hash;	 /* The SHA-256 of the profiled file, MIXED_FILE_HASH or NULL. */
	const struct machine *machine; /* NULL for a WebAssembly module, which runs on any. */
	const char *path;
	const char *copy_path; /* A copy in this machine's store, or NULL. It is not written. */
	bool is_main;	       /* It was a process's executable. */
	uint64_t captures;     /* How many captures had it mapped. */
	uint64_t cpu_ns;       /* The target's CPU time in those captures. */
	uint64_t sampled_ns;   /* The part of that from captures that took samples. */
	GArray *symbols;       /* Of struct symbol, by address. */
	GBytes *wasm;	       /* The file of a WebAssembly module, if it was recovered. */
};

struct profile {
	uint64_t start_time_ns, end_time_ns; /* Since 1970. */
	GPtrArray *commands;		     /* Names of the processes, sorted. */
	uint64_t totals[TOTAL_COUNT];
	uint64_t losses[LOSS_COUNT];
	uint64_t stops[STOP_REASON_COUNT]; /* Why look-ahead traces ended. */
	GPtrArray *modules;		   /* Of struct module; number N has index N - 1. */
#define TABLE(name, row, key_words, location_words) struct table name;
#include "profile/tables.def"
#undef TABLE
	GHashTable *modules_by_id;
	GStringChunk *strings; /* Owns all the text above. */
};

/* For code that treats all tables alike. */
struct table_kind {
	const char *name;
	size_t offset;
	unsigned location_words;
};

extern const struct table_kind table_kinds[];
extern const size_t table_kind_count;

static inline struct table *profile_table(const struct profile *profile,
					  const struct table_kind *kind)
{
	return (void *)((char *)profile + kind->offset);
}

struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_OWNED(profile, profile_free)

void profile_add_command(struct profile *profile, const char *command);

/* Finds the module with this id, or adds one of this machine. NULL if MAX_MODULES are there. */
struct module *profile_add_module(struct profile *profile, const char *id, const char *path);

/* Copies the hash, unless it is NULL or empty, or the module has one. */
void profile_set_loaded_hash(struct profile *profile, struct module *module, const char *hash);

/* Records that a file with this hash was profiled. A second hash makes the module a mixed one. */
void profile_add_file_hash(struct profile *profile, struct module *module, const char *hash);
bool module_is_mixed(const struct module *module);

/* Copies the symbol and its text. Add each address once. */
void profile_add_symbol(struct profile *profile, struct module *module,
			const struct symbol *symbol);

/* Sorts symbols and rows, as the look-ups below need. A profile that was read is sorted. */
void profile_sort(struct profile *profile);

/* These return NULL if there is none. */
struct module *profile_module(const struct profile *profile, uint32_t number);
const struct symbol *profile_symbol_at(const struct profile *profile, location_t location);
const struct counted_function *profile_counted(const struct profile *profile, location_t function);

/* Whether most of its counted edges come from fewer captures than its counted calls do. */
bool profile_has_uneven_edges(const struct profile *profile, const struct module *module);

/* The CPU time that being profiled took from the target. */
uint64_t profile_cost_ns(const struct profile *profile);

/* False for profiles of format version 1 and exact ones, whose time in the kernel is unknown. */
bool profile_has_kernel_time(const struct profile *profile);

/* The kernel's share of the CPU time, in the captures that measured it, or 0. */
double profile_kernel_share(const struct profile *profile);

/* Whether it holds the code of more than one machine, as the sum of a mixed fleet does. */
bool profile_has_several_machines(const struct profile *profile);

/* False for a JIT's code. */
bool module_is_file(const struct module *module);

/* A glob matches a module's path or its file name; its id matches too. */
bool module_matches(const char *glob, const char *id, const char *path);
