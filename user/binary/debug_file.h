/* The separate file that holds a stripped binary's symbols and DWARF. */
#pragma once

#include "binary/file.h"

/* Added to a file's path, it names one place for its debug file. */
#define DEBUG_SUFFIX ".debug"

/* The separate file of the same build that holds symbols and DWARF, or else binary_elf(). */
Elf *binary_debug_elf(struct binary *binary);

/* That separate file, which `binary` owns, or NULL. */
struct binary *binary_debug_file(struct binary *binary);
