/*
 * Gives libdw an in-memory ELF file, made of sections that we have read ourselves. On its own,
 * libdw cannot unpack zstd or read a .dwp package, and it opens any path that the DWARF names, even
 * a pipe or a device.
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

/* Bit masks of those sections. */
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

/*
 * Opens the sections with libdw, as a file for the same machine as `like`. NULL if they are
 * damaged.
 */
Dwarf *dwarf_view_begin(struct dwarf_view *view, const struct binary *like);
