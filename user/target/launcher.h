/* Programs whose job is to start another: shells, timeout, env, sudo, make and their like. */
#pragma once

#include <stdbool.h>

/* Goes by the file's name. NULL is none. */
bool is_launcher(const char *path);

/* The dynamic loader, which runs a program in its own process when given its path. */
bool is_loader(const char *path);
