/* Names for the functions of files that were stripped when they were profiled. */
#pragma once

#include "profile/profile.h"

/*
 * Takes them from `binaries`, which may be NULL, and from the debug files that can be found now.
 * A file that is not the profile's is passed over: whoever reads its code will say so.
 */
void name_stripped_functions(struct profile *profile, char *const *binaries);
