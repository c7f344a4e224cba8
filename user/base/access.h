/* A file that replaces another takes over who may use it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Gives the file `fd` the owner, mode and ACL of `name` in `directory`, if that exists. Where we
 * may not give it away, it ends up no more open to others than that. Call it after the last write,
 * which would clear the set-id bits. A link, or a stranger's file in a folder such as /tmp, passes
 * on only a harmless mode.
 */
bool access_inherit(int fd, int directory, const char *name);

/* Returns false unless we run under sudo. */
bool access_sudo_user(uid_t *user);

/* Whether the user is neither root, nor we, nor the one behind sudo. */
bool access_is_stranger(uid_t user);
