/* How LLVM's profiles refer to a function. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How much of a symbol is the source's name for it, without the suffix of a clone or a part. */
size_t llvm_name_length(const char *symbol);

/*
 * The same, but clang's parts of a coroutine have the name of the whole, which is what there is
 * when clang reads a sample or heap profile.
 */
size_t llvm_unsplit_name_length(const char *symbol);
bool llvm_is_coroutine_part(const char *symbol);

/* Of a mangled name, or of "SOURCE;NAME" for a function that is local to its source file. */
uint64_t llvm_guid(const char *identifier);
