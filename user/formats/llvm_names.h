/* How LLVM's profiles refer to a function. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* How much of a symbol is the source's name for it, without the suffix of a clone or a part. */
size_t llvm_name_length(const char *symbol);

/* Of a mangled name, or of "SOURCE;NAME" for a function that is local to its source file. */
uint64_t llvm_guid(const char *identifier);
