/*
 * Lists the files that hold a binary's names and lines, so that they can be copied along with it.
 */
#pragma once

#include "binary/file.h"

/* A copy is found again if it is named `copy_name` and lies beside the binary's own copy. */
typedef void debug_part_visitor(const char *copy_name, int fd, const char *path, void *data);

/* Visits its debug file, dwz's shared file and its .dwp package, if it has them. */
void binary_visit_debug_parts(struct binary *binary, debug_part_visitor *visit, void *data);

/* The length of the id that such a name, or that of a binary's copy, starts with. */
size_t copy_name_id_length(const char *copy_name);
