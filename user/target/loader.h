/* The dynamic loader. Started as "ld.so PROGRAM", it is what the kernel calls the executable. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Both go by the file's name. NULL is none. */
bool is_loader(const char *path);
bool is_musl_loader(const char *path);

/*
 * A link in /proc to the program among the files in `maps`, or NULL if there is none yet. `maps` is
 * the text of the thread's file, which is cut into lines, or NULL.
 */
char *loader_find_program(pid_t thread, char *maps);
