/* What bpfprof's unit, container or machine withholds from it: privileges, mounts and views. */
#pragma once

#include "collect/check_result.h"

/* Of struct check_result. To be freed. `store` is the daemon's folder. */
GArray *environment_check(const char *store);
