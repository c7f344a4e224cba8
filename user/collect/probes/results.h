/* Moves what the probes of one file have counted into the profile. */
#pragma once

#include "collect/probes/set.h"

/* Adds the tallies to the open window, and resets them. Call it after probe_set_drain(). */
void probe_set_take(struct probe_set *set);

/* The same for a checkpoint: nothing is reset, and the counts are lower bounds. */
void probe_set_peek(struct probe_set *set);
