/* Text that came from a target, made fit for people. Every string is freed with g_free(). */
#pragma once

#include <stdbool.h>

/* Valid UTF-8 in which control and direction-changing characters are spelled out as escapes. */
char *text_printable(const char *text);

/* Printable text that a shell reads as this one word. It is quoted only if it has to be. */
char *text_shell_word(const char *word);

/* The C++ or Rust name behind a symbol, or a copy of it. Not yet printable. */
char *text_demangle(const char *symbol);

/* The same without a version, such as @@GLIBC_2.34. */
char *text_plain_name(const char *symbol);

/* The same as text_demangle(), without the types of parameters. */
char *text_bare_name(const char *symbol);

/* Whether one of the globs, which end with NULL, fits it: mangled, demangled, or without types. */
bool text_symbol_matches(const char *const *globs, const char *symbol);
