/* A container's files vanish with it, so a capture keeps copies of them beside its profile. */
#pragma once

#include "profile/profile.h"

/*
 * `images` is of struct image, and `path` is the profile's file. Call the first before the profile
 * is written, to record which files it is of, and the second after. A failure is only a warning.
 */
void kept_binaries_hash(struct profile *profile, GPtrArray *images, const char *path);
void kept_binaries_write(const struct profile *profile, GPtrArray *images, const char *path);

/* Sets `copy_path` in the modules that lack it, if that folder of copies has their file. */
void kept_binaries_find_in(struct profile *profile, const char *folder);

/* The same for the copies beside each of these profiles, or inside each folder of profiles. */
void kept_binaries_find(struct profile *profile, char *const *paths);
