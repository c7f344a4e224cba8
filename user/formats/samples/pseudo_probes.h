/*
 * The tables that clang's -fpseudo-probe-for-profiling leaves in a binary. Before it optimizes a
 * function, clang numbers its blocks and calls, and the tables say where each of those ended up.
 * They are only data, and have nothing to do with uprobes.
 */
#pragma once

#include "binary/binary.h"

/* The number of every function's first block. */
#define ENTRY_PROBE 1

/* The number of an inlined call that the optimizer had merged from several. */
#define NO_PROBE 0

/* Inlined calls may nest this deeply. */
#define MAX_PROBE_DEPTH 256

/* A function as the source has it, wherever it was inlined. */
struct probed_function {
	uint64_t guid;
	uint64_t checksum; /* Of its control flow. clang uses a profile only if this matches. */
	char *name;
	bool is_ambiguous; /* Several static functions have this name. */
};

struct pseudo_probe {
	uint64_t address;
	uint32_t number; /* It occurs several times if the optimizer duplicated the code. */
	bool is_call;
};

/* One copy of a function in the machine code: out of line, or inlined at one call. */
struct probe_scope {
	const struct probed_function *source; /* NULL if the tables do not describe it. */
	const struct function *function;      /* The machine code that it is part of. */
	uint32_t call;			      /* If it is inlined, the number of that call. */
	GArray *probes;			      /* Of struct pseudo_probe. */
	GPtrArray *inlined;		      /* Of struct probe_scope. */
};

struct pseudo_probes {
	GHashTable *sources; /* From a GUID to a struct probed_function. */
	GPtrArray *scopes;   /* Those that are not inlined. */
};

bool binary_has_pseudo_probes(struct binary *binary);

/* The same, with an error that names the compiler's flags. */
bool binary_require_pseudo_probes(struct binary *binary, GError **error);

/* Keeps only the scopes of the functions that are keys of `wanted`. NULL stands for all. */
struct pseudo_probes *pseudo_probes_read(struct binary *binary, GHashTable *wanted, GError **error);
void pseudo_probes_free(struct pseudo_probes *probes);
DEFINE_OWNED(pseudo_probes, pseudo_probes_free)
