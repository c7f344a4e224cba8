/* Judges the records that hardware gave of known_code(). */
#pragma once

#include "collect/kernel/drain.h"
#include "hardware_stack.h"
#include "sampling.h"

#define FEWEST_JUDGED_STACKS 16

/* Drains the records. Fails with the cause and the cure unless they are the code's own. */
bool judge_known_records(struct drain *drain, const struct hardware_state *state,
			 const struct sampler_statistics *statistics, GError **error);
