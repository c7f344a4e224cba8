/* What bpfprof's unit, container or machine withholds from it: privileges, mounts and views. */
#pragma once

#include "collect/finding.h"

/* Of struct finding. To be freed. `store` is the daemon's folder. */
GArray *surroundings_check(const char *store);
