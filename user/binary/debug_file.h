/* The separate file that holds a stripped binary's symbols and DWARF. */
#pragma once

#include "binary/identity.h"

/* Added to a file's path, it names one place for its debug file. */
#define DEBUG_SUFFIX ".debug"

/* The separate file of the same build that holds symbols and DWARF, or else binary_elf(). */
Elf *binary_debug_elf(struct binary *binary);

/* That separate file, which `binary` owns, or NULL. It may be a whole unstripped copy. */
struct binary *binary_debug_file(struct binary *binary);

/* Whether the build id, the debuglink's checksum or the loaded bytes tie the two together. */
bool binary_is_described_by(struct binary *binary, struct binary *debug_file);

/* Takes over such a file, in place of a search. Call it before the binary's functions are read. */
void binary_set_debug_file(struct binary *binary, struct binary *debug_file);

/* The debug file of a binary that was at `path` and is not at hand; or NULL. */
struct binary *debug_file_find(const char *id, const char *path);

/* Appends to `paths` where a file for that build id would be, with the suffix. */
void debug_paths_add_id(GPtrArray *paths, const char *folder, const char *id, const char *suffix);
