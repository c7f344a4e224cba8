#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* The top functions and any losses, in about a dozen lines. The profile must be sorted. */
void report_print_brief(const struct profile *profile, FILE *out);
