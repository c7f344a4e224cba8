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

/* Opens `path`, or else the module's own path or its copy. Refuses a file of another build. */
struct binary *module_open_binary(const struct module *module, const char *path, GError **error);
