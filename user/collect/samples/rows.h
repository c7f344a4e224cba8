/* From what the sampler counted to the rows of a profile. */
#pragma once

#include "collect/core/recording.h"
#include "collect/kernel/drain.h"
#include "sampling.h"

/* Moves the sampler's counts into the recordings' windows, and divides its costs among them. */
void samples_drain(struct shared_state *shared, struct drain *drain,
		   const struct sampler_statistics *before, const struct sampler_statistics *now);

/* For a closed window: the kernel's part of its CPU time. */
void samples_add_kernel_time(struct profile *profile);

/* For a closed window: counts the CPU time that has clearly gone unsampled, for whatever reason. */
void samples_note_unsampled_time(struct profile *profile, uint64_t period_ns);
