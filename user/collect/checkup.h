/* Tries each thing that a capture needs, on bpfprof itself. */
#pragma once

#include "collect/finding.h"

/* Of struct finding. To be freed. */
GArray *checkup_run(void);
