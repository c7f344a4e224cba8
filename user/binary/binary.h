/* An ELF file together with its functions. */
#pragma once

#include "binary/debug_file.h"
#include "binary/file.h"
#include "binary/function.h"

#define PLT_SUFFIX "@PLT"

/* The stub that calls an ifunc is named after its resolver's address. */
#define IFUNC_STUB_PREFIX "ifunc_"

/* Of struct function, by address. */
GArray *binary_functions(struct binary *binary);

/* The function that covers the address, or NULL. */
const struct function *binary_function_at(struct binary *binary, uint64_t address);

typedef void name_visitor(const char *name, const struct function *function, void *data);

/* Visits every name of every function, including aliases. */
void binary_visit_names(struct binary *binary, name_visitor *visit, void *data);

/* The function that other files would reach by that name, or NULL. */
const struct function *binary_function_named(struct binary *binary, const char *name);

/* The function in this file that a PLT stub is named after. NULL if none, or if it is no stub. */
const struct function *binary_function_behind(struct binary *binary, const struct function *stub);
