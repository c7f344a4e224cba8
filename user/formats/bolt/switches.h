/*
 * GCC points the cases of a switch that cannot happen just past the function's cold part. BOLT
 * takes such an entry for the end of the jump table, and writes a program that jumps astray in the
 * later cases. It does understand an entry that points just past the function itself.
 */
#pragma once

#include "formats/bolt/file_image.h"

/* What to write over such entries. It is empty for most binaries. */
GArray *bolt_find_switch_repairs(struct binary *binary);

void bolt_repair_switches(struct file_image *image, GArray *repairs);
