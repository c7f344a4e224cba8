/* For `doctor`: checks that bpfprof has the privileges, mounts and namespaces that it needs. */
#pragma once

#include "collect/check_result.h"

/* Returns a new array of struct check_result. `store` is the daemon's folder. */
GArray *environment_check(const char *store);
