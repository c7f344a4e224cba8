/* Choosing a module of a profile, and finding the very file that was profiled. */
#pragma once

#include "binary/binary.h"
#include "profile/profile.h"

/*
 * The one module that the glob matches. Without a glob, the one that has the id of the file at
 * `binary_path`; without either, the main executable.
 */
const struct module *module_choose(const struct profile *profile, const char *glob,
				   const char *binary_path, GError **error);

/* The module that the file is a build of, or the debug file of; or NULL. */
const struct module *module_of_binary(const struct profile *profile, struct binary *binary);

/*
 * Opens `path`, which may be a debug file, or else the module's own path or any copy that is found.
 * Refuses a file of another build.
 */
struct binary *module_open_binary(const struct module *module, const char *path, GError **error);
