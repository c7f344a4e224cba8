/* Names for the functions of files that were stripped when they were profiled. */
#pragma once

#include "profile/profile.h"

/*
 * Takes the names from `binaries`, which may be NULL, and from the debug files that can be found
 * now. A file that does not belong to the profile is ignored here; the code that reads its
 * instructions reports that.
 */
void name_stripped_functions(struct profile *profile, char *const *binaries);
