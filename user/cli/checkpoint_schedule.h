/* When a capture writes its checkpoints. */
#pragma once

#include <stdint.h>

/* A new schedule is all zeros. */
struct checkpoint_schedule {
	uint64_t interval_ns, last_cost_ns;
};

/*
 * Returns the time until the next checkpoint. `cost_ns` is the CPU time that the last one took, or
 * 0 at the start. `overhead` is the capture's budget.
 */
uint64_t checkpoint_schedule_next(struct checkpoint_schedule *schedule, uint64_t cost_ns,
				  double overhead);
