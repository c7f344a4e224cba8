/* The programs and libraries that some flag names, as files or as folders to look through. */
#pragma once

#include "profile/profile.h"

struct shelf;

/* `paths` ends with NULL, or is NULL for an empty shelf. */
struct shelf *shelf_new(char *const *paths, GError **error);
void shelf_free(struct shelf *shelf);
DEFINE_OWNED(shelf, shelf_free)

/*
 * Each of these returns a path, which the shelf owns, or NULL. Of several copies of a build, they
 * choose one that has symbols.
 */
const char *shelf_find_build(struct shelf *shelf, const struct module *module);
/* The file from which BOLT made the module. */
const char *shelf_find_original(struct shelf *shelf, const struct module *module);
/* Another build of it, which has its name, whatever its version. Fails if there are none or two. */
const char *shelf_find_successor(struct shelf *shelf, const struct module *module, GError **error);

/* A file that was named by itself, and that no search has returned. */
const char *shelf_unused(const struct shelf *shelf);

/* Whether two paths name the same program or library, in any version. */
bool have_same_stem(const char *path, const char *other);
