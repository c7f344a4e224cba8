/* What the probes of one file have counted, on its way into the profile. */
#pragma once

#include "collect/probes/set.h"

/* After probe_set_drain(): from the tallies to the open window. */
void probe_set_take(struct probe_set *set);
