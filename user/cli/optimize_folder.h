#pragma once

#include "cli/optimizer.h"

/*
 * Optimizes the program and its hot libraries or, if there are `globs`, the modules that those
 * match. Says why it leaves any alone.
 */
bool optimize_into_folder(const struct optimizer *optimizer, char *const *globs, const char *folder,
			  GError **error);
