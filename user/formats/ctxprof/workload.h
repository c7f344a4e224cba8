/* The JSON for ThinLTO's -thinlto-workload-def: for each root, the names of all that it calls. */
#pragma once

#include "formats/ctxprof/activation.h"

void workload_write(const struct activations *activations, GString *out);
