/* Tries each thing that a capture needs, on bpfprof itself. */
#pragma once

#include "collect/check_result.h"

/* Of struct check_result. To be freed. */
GArray *feature_check(void);
