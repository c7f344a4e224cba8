/* The names by which a compiler or a linker knows the functions of a binary. */
#pragma once

#include "binary/binary.h"

/* GCC and clang add this to a function's name, for the part that holds its cold blocks. */
#define COLD_SUFFIX ".cold"

struct symbols;

/* Fails if the binary is stripped, or if BOLT made it. */
struct symbols *symbols_new(struct binary *binary, GError **error);
void symbols_free(struct symbols *symbols);
DEFINE_OWNED(symbols, symbols_free)

/*
 * Of char: the function's name and its aliases. Names that would not stay plain words in a linker's
 * file are left out, so the list may be empty.
 */
GPtrArray *symbols_of(const struct symbols *symbols, const struct function *function);

bool symbols_have(const struct symbols *symbols, const char *name);

/* Whether several functions have the name, as static functions of different files can. */
bool symbols_share(const struct symbols *symbols, const char *name);

/* The words, quoted for a shell, with which a compiler hands the linker `flag` and then `path`. */
char *linker_option(const char *flag, const char *path);

/* Appends the line unless it is in `seen`, a set that frees its keys. Linkers warn of repeats. */
void append_line_once(GString *out, GHashTable *seen, const char *format, ...) G_GNUC_PRINTF(3, 4);
