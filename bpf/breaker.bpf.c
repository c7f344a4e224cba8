/* This object has no program. It only creates the circuit breaker's maps, which others share. */
#include "breaker.h"
