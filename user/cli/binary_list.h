/*
 * The programs and libraries that a flag such as --binary names, either as files or as folders to
 * search.
 */
#pragma once

#include "profile/profile.h"

struct binary_list;

/* `paths` ends with NULL, or is NULL for an empty list. */
struct binary_list *binary_list_new(char *const *paths, GError **error);
void binary_list_free(struct binary_list *list);
DEFINE_OWNED(binary_list, binary_list_free)

/*
 * Each of these returns a path, which the list owns, or NULL. Of several copies of a build, they
 * choose one that has symbols.
 */
const char *binary_list_find_build(struct binary_list *list, const struct module *module);
/* The file from which BOLT made the module. */
const char *binary_list_find_original(struct binary_list *list, const struct module *module);
/*
 * A later build of the module: a file with the same name, apart from its version. Fails if there is
 * none, or more than one.
 */
const char *binary_list_find_successor(struct binary_list *list, const struct module *module,
				       GError **error);

/* A file that the user named directly but that no search has returned, or NULL. */
const char *binary_list_unused(const struct binary_list *list);

/* Whether two paths name the same program or library, in any version. */
bool have_same_stem(const char *path, const char *other);
