/*
 * libdw, shown only sections that were read here. By itself it cannot unpack zstd or read a .dwp
 * package, and it opens whatever is at a path that the DWARF names, be it a pipe or a device.
 */
#pragma once

#include <elfutils/libdw.h>

#include "binary/file.h"

enum dwarf_section {
	SECTION_INFO,
	SECTION_ABBREV,
	SECTION_STR,
	SECTION_STR_OFFSETS,
	SECTION_RNGLISTS,
	SECTION_RANGES,
	SECTION_ADDR,
	SECTION_LINE,
	SECTION_LINE_STR,
	SECTION_FRAME,
	SECTION_COUNT
};

/* Sets of those. */
#define SECTIONS_OF_SPLIT_UNITS ((1 << (SECTION_RNGLISTS + 1)) - 1)
#define SECTIONS_OF_SOURCES ((1 << (SECTION_LINE_STR + 1)) - 1)
#define SECTIONS_OF_FRAMES (1 << SECTION_FRAME)

struct dwarf_view {
	GBytes *sections[SECTION_COUNT]; /* Unpacked; any may be NULL. */
	Elf *elf;
	Dwarf *dwarf; /* NULL until dwarf_view_begin(). */
};

/* Reads that set of the file's sections. Their names end in `suffix`, which is "" or ".dwo". */
struct dwarf_view *dwarf_view_read(int fd, Elf *elf, unsigned wanted, const char *suffix,
				   GError **error);
void dwarf_view_free(struct dwarf_view *view);
DEFINE_OWNED(dwarf_view, dwarf_view_free)

/* Shows libdw the sections as they are now, for the machine of `like`. NULL if it is damaged. */
Dwarf *dwarf_view_begin(struct dwarf_view *view, const struct binary *like);
