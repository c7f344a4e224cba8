/* Text that came from a target, made fit for people. Every result is freed with g_free(). */
#pragma once

/* Valid UTF-8 in which control and direction-changing characters are spelled out as escapes. */
char *text_printable(const char *text);

/* The C++ or Rust name behind a symbol, or a copy of it. Not yet printable. */
char *text_demangle(const char *symbol);
