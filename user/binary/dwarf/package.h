/* A .dwp package, which holds all the .dwo files of a binary. Versions 2 (GNU) and 5 are read. */
#pragma once

#include "binary/dwarf/side_file.h"
#include "binary/dwarf/view.h"

#define PACKAGE_SUFFIX ".dwp"

struct package {
	struct side_file *file;
	GBytes *index;
	GHashTable *rows;	  /* From a unit's id to its row in the index, counted from 1. */
	struct dwarf_view *whole; /* Read when the first unit is needed. */
	bool is_damaged;
};

/*
 * Of struct package: all that lie where the binary's could. Only a unit's id shows which is right.
 */
GPtrArray *packages_find(struct binary *binary);

bool package_has_unit(const struct package *package, uint64_t id);

/* A view of that unit's part of each section, or NULL. */
struct dwarf_view *package_unit(struct package *package, uint64_t id);
