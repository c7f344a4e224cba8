/* LLVM's contextual profile: a forest of call trees with a vector of counters per node. */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"

#define CTXPROF_MAX_DEPTH 4096

/* A root, a callee or a flat profile. Lists are sorted by call site and GUID; NULL is empty. */
struct ctxprof_entry {
	uint64_t guid;
	uint64_t callsite;     /* Only a callee has this. */
	uint64_t root_entries; /* Only a root has this and `unhandled`. */
	GArray *counters;      /* Of uint64_t; never empty. */
	GPtrArray *unhandled;
	GPtrArray *callees;
};

struct ctxprof_file {
	GPtrArray *roots, *flat; /* Of struct ctxprof_entry. */
};

static inline guint ctxprof_length(const GPtrArray *list)
{
	return list ? list->len : 0;
}

/* Both create the list if it is NULL. A new entry is zeroed. */
void ctxprof_make_list(GPtrArray **list);
struct ctxprof_entry *ctxprof_add_entry(GPtrArray **list);

/* For g_ptr_array_sort(). */
int ctxprof_compare_entries(const void *left, const void *right);

struct ctxprof_file *ctxprof_file_parse(const uint8_t *data, size_t size, GError **error);
/* Appends the bitstream, and sorts the lists on the way. */
void ctxprof_file_write(struct ctxprof_file *file, GString *out);
void ctxprof_file_free(struct ctxprof_file *file);
DEFINE_OWNED(ctxprof_file, ctxprof_file_free)
