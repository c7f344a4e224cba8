/* A file that replaces another takes over who may use it. */
#pragma once

#include <stdbool.h>

/*
 * Gives the file `fd` the owner, mode and ACL of `name` in `directory`, if that exists. Where we
 * may not give it away, it ends up no more open to others than that. Call it after the last write,
 * which would clear the set-id bits.
 */
bool access_inherit(int fd, int directory, const char *name);
