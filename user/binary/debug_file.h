/* The separate file that holds a stripped binary's symbols and DWARF. */
#pragma once

#include "binary/identity.h"

/* A file's path with this added is one place to look for its debug file. */
#define DEBUG_SUFFIX ".debug"

/* The separate file of the same build that holds symbols and DWARF, or else binary_elf(). */
Elf *binary_debug_elf(struct binary *binary);

/* That separate file, which `binary` owns, or NULL. It may be a whole unstripped copy. */
struct binary *binary_debug_file(struct binary *binary);

/* Whether the build id, the debuglink's checksum or the loaded bytes tie the two together. */
bool binary_is_described_by(struct binary *binary, struct binary *debug_file);

/* Takes over a debug file, so that none is searched for. Call it before functions are read. */
void binary_set_debug_file(struct binary *binary, struct binary *debug_file);

/* Finds the debug file of a binary that was at `path` but is not available; or NULL. */
struct binary *debug_file_find(const char *id, const char *path);

/* Appends the paths at which a file with that build id and suffix could be. */
void debug_paths_add_id(GPtrArray *paths, const char *folder, const char *id, const char *suffix);
