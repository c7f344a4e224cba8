/* What the probes of one file have counted, on its way into the profile. */
#pragma once

#include "collect/probes/set.h"

/* After probe_set_drain(): from the tallies to the open window. */
void probe_set_take(struct probe_set *set);

/* The same while they go on counting, as lower bounds. It forgets nothing. */
void probe_set_peek(struct probe_set *set);
