/* One compilation unit: which functions and inlined calls cover which addresses. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/dwarf/range_map.h"
#include "binary/dwarf/source_frame.h"
#include "binary/dwarf/split_unit.h"

/* What the units of one binary share. */
struct unit_context {
	uint64_t code_start, code_end;
	/* A limit on work. Entries can share a range list, so the file's size is no bound. */
	uint64_t ranges_left;
	struct split_sources split_sources;
	GStringChunk *paths;
	char *fault;
};

struct unit {
	Dwarf_Die die;		  /* Has the line table, and in split DWARF little else. */
	struct split_unit *split; /* In split DWARF, this has the functions; else NULL. */
	GArray *scopes;		  /* NULL until the unit is read. */
	GArray *scope_map;
	GHashTable *paths; /* From a file's name in the line table to its whole path. */
};

/* Appends a struct owned_range for each range of the entry that lies in the binary's code. */
void unit_collect_ranges(const struct unit *unit, struct unit_context *context, Dwarf_Die *die,
			 uint32_t owner, GArray *ranges);

/* Fills in up to MAX_SCOPE_DEPTH frames, as debug_info_frames() describes. */
size_t unit_frames(struct unit *unit, struct unit_context *context, uint64_t address,
		   struct source_frame *frames);

/* An attribute of the unit itself, or "". */
const char *unit_text(struct unit *unit, struct unit_context *context, unsigned attribute);

bool unit_is_external(struct unit *unit, struct unit_context *context, uint64_t address);

void unit_done(struct unit *unit);
