/* For `doctor`: tries each kernel and CPU feature that a capture uses, on bpfprof itself. */
#pragma once

#include "collect/check_result.h"

/* Returns a new array of struct check_result. */
GArray *feature_check(void);
