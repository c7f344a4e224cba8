/* LLVM's contextual profile, parsed: a forest of call trees with a vector of counters per node. */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"

#define CTXPROF_MAX_DEPTH 4096

/* A root, a callee or a flat profile. Lists are sorted by call site and GUID; NULL is empty. */
struct ctxprof_entry {
	uint64_t guid;
	uint64_t callsite;     /* Of a callee. */
	uint64_t root_entries; /* Of a root, as is `unhandled`. */
	GArray *counters;      /* Of uint64_t; never empty. */
	GPtrArray *unhandled;
	GPtrArray *callees;
};

struct ctxprof_file {
	GPtrArray *roots, *flat; /* Of struct ctxprof_entry. */
};

struct ctxprof_file *ctxprof_file_parse(const uint8_t *data, size_t size, GError **error);
void ctxprof_file_free(struct ctxprof_file *file);
DEFINE_OWNED(ctxprof_file, ctxprof_file_free)
