/* The files beside a binary that its names and lines come from, for whoever keeps copies. */
#pragma once

#include "binary/file.h"

/* Copies under these names are found again in the folder of the binary's own copy. */
typedef void debug_part_visitor(const char *copy_name, int fd, const char *path, void *data);

/* Its debug file, dwz's shared file and its .dwp package, as far as it has them. */
void binary_visit_debug_parts(struct binary *binary, debug_part_visitor *visit, void *data);

/* The length of the id that such a name, or that of a binary's copy, starts with. */
size_t copy_name_id_length(const char *copy_name);
