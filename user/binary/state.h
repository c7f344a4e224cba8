/* What the files of this folder share about one binary. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "binary/extent.h"
#include "binary/reference.h"
#include "machine/machine.h"

/* A symbol with a longer name is passed over. */
#define LONGEST_NAME (1 << 16)

/* Another name of a function. */
struct alias {
	uint64_t address;
	const char *name;
};

struct binary {
	char *path, *root, *id, *loaded_hash;
	int fd;
	Elf *elf;
	const struct machine *machine;
	uint64_t file_size;
	GArray *segments;      /* Of struct extent, by address. */
	GArray *code_sections; /* Likewise. */

	/*
	 * A copy, read chunk by chunk on demand. Mapping the file would risk SIGBUS if it shrinks.
	 */
	uint8_t *content;
	bool *is_chunk_read;

	/* The rest is made on first use. */
	bool has_sought_debug_file;
	struct binary *debug_file;
	bool has_sought_go_table;
	struct go_table *go_table; /* One block of memory. */
	GArray *functions, *aliases;
	GArray *inner_symbols; /* The addresses of symbols that lie inside another function. */
	GArray *split_starts, *cold_ends; /* Symbols of split functions and of their parts. */
	GArray *mapping_symbols, *named_veneers;
	GStringChunk *names;
	GHashTable *functions_by_name;
	GArray *frames;
	GArray *empty_frames;	    /* Their addresses, sorted. */
	GHashTable *exclusive_code; /* A set of addresses. */
	GArray *traced_rules, *traced_functions;
	Dwarf_CFI *frame_rules;
	bool tried_frame_rules;
	uint64_t last_initial_rules; /* With the next, a cache for binary_is_inside_frame(). */
	bool initial_rules_show_frame;
	GArray *relative_relocations, *linked_slots;
	struct references references;
};
