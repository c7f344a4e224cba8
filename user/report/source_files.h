/* The text of source lines, from the files that a binary's DWARF names. */
#pragma once

#include <stdint.h>

struct source_files;

struct source_files *source_files_new(void);
void source_files_free(struct source_files *files);

/* Without its indentation, and not yet printable. NULL if there is no such file or line. */
const char *source_files_line(struct source_files *files, const char *path, uint32_t number);
