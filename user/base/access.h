/* Gives a file the owner and permissions of the file that it replaces. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Gives the file `fd` the owner, mode and ACL of `name` in `directory`, if that exists. If we may
 * not change the owner, other users get no more access than they had. Call it after the last write,
 * because a write clears the set-id bits. From a link, or from another user's file in a folder such
 * as /tmp, only the harmless bits of the mode are copied.
 */
bool access_inherit(int fd, int directory, const char *name);

/* Returns false unless we run under sudo. */
bool access_sudo_user(uid_t *user);

/* Whether the user is someone other than root, our own user and the one who ran sudo. */
bool access_is_other_user(uid_t user);
