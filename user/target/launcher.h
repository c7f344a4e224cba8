/* Programs whose job is to start another: shells, timeout, env, sudo, make and their like. */
#pragma once

#include <stdbool.h>

/* Goes by the file's name. NULL is none. */
bool is_launcher(const char *path);

/* A launcher that traces what it starts, which it cannot do while bpfprof traces that. */
bool is_tracer(const char *path);
