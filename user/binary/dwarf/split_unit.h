/* Split DWARF: the binary keeps a skeleton of each unit, and the rest is in a .dwo or .dwp file. */
#pragma once

#include "binary/dwarf/view.h"

/* What the split units of one binary share. */
struct split_sources {
	struct binary *binary;
	const struct dwarf_view *skeletons;
	GPtrArray *packages; /* Sought when the first unit is needed. */
};

struct split_unit {
	struct dwarf_view *view;
	Dwarf_Die die;
	Dwarf_Addr base; /* The base address of its range lists. */
};

/* Fails, naming the cure, if no file has the unit for which `skeleton` stands. */
struct split_unit *split_unit_find(struct split_sources *sources, Dwarf_Die *skeleton,
				   GError **error);
void split_unit_free(struct split_unit *unit);
DEFINE_OWNED(split_unit, split_unit_free)

/* Like dwarf_ranges(), which here would lack the addresses that the skeleton holds. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t next,
			    Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end);
