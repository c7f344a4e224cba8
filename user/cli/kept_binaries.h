/* Copies, beside a profile, of the files that its targets had in a container's root. */
#pragma once

#include "profile/profile.h"

/* `images` is of struct image, and `path` the profile's file. A failure is only a warning. */
void kept_binaries_write(const struct profile *profile, GPtrArray *images, const char *path);

/* Gives each module that lacks a copy the one beside these files, or in these folders. */
void kept_binaries_find(struct profile *profile, char *const *paths);
