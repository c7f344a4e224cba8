/*
 * Files that DWARF refers to by name. libdw opens whatever is at such a path, and a pipe or device
 * could hang it or worse, so each is looked at here first. `directory` holds the referring file.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/error.h"

/* libdw would read past the end of a section whose last string has no end. */
bool has_whole_strings(Dwarf *dwarf);

/* Finds the unit in a .dwo file for which `skeleton` stands. */
bool find_split_unit(Dwarf_Die *skeleton, const char *directory, Dwarf_Die *split, GError **error);

/* Loads the file, if there is one, into which dwz moved what several binaries share. */
bool load_shared_dwarf(Dwarf *dwarf, const char *directory, GError **error);
