#include "cli/checkpoint_schedule.h"

#include "base/units.h"
#include "collect/core/budget.h"

/* Intervals double. The longest leaves time to write, so that a crash loses under 30 s. */
#define FIRST_INTERVAL_NS (5 * NS_PER_SECOND)
#define LONGEST_INTERVAL_NS (25 * NS_PER_SECOND)

uint64_t checkpoint_schedule_next(struct checkpoint_schedule *schedule, uint64_t cost_ns,
				  double overhead)
{
	/*
	 * The first checkpoint that meets a file also reads its symbols. That cost does not recur,
	 * so the cheaper of the last two checkpoints stands for the next.
	 */
	uint64_t usual_cost_ns = MIN(cost_ns, schedule->last_cost_ns);

	schedule->last_cost_ns = cost_ns;
	schedule->interval_ns =
		CLAMP(2 * schedule->interval_ns, FIRST_INTERVAL_NS, LONGEST_INTERVAL_NS);
	return MAX(schedule->interval_ns, budget_checkpoint_interval_ns(overhead, usual_cost_ns));
}
