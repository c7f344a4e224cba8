/* From what the sampler counted to the rows of a profile. */
#pragma once

#include "collect/core/recording.h"
#include "collect/kernel/drain.h"
#include "sampling.h"

/* Drains it into the recordings' windows, and shares out what its statistics have gained. */
void samples_drain(struct commons *commons, struct drain *drain, bool is_hardware,
		   const struct sampler_statistics *before, const struct sampler_statistics *now);

/* For a closed window: the kernel's part of its CPU time. */
void samples_add_kernel_time(struct profile *profile);
