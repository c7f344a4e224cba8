/* Every BPF program that the build holds, whether or not a capture would use it. */
#pragma once

#include "base/error.h"

/* Has the kernel verify each one, and attaches none. */
bool programs_try_all(unsigned *count, GError **error);
