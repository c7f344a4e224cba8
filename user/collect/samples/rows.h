/* From what the sampler counted to the rows of a profile. */
#pragma once

#include "collect/state.h"

/* Drains the sampler into the recordings' windows, and shares out its costs and losses. */
void samples_drain(struct capture *capture);
