#include "cli/checkpoint_schedule.h"

#include "base/units.h"
#include "collect/core/budget.h"

#include "unit.h"

static unsigned next_seconds(struct checkpoint_schedule *schedule, unsigned cost_ms,
			     double overhead)
{
	return checkpoint_schedule_next(schedule, cost_ms * NS_PER_MS, overhead) / NS_PER_SECOND;
}

TEST(a_small_profile_is_never_30_seconds_old)
{
	const unsigned cost_ms[] = {0, 900, 10, 10, 700, 30}, seconds[] = {5, 10, 20, 25, 25, 25};
	struct checkpoint_schedule schedule = {0};

	for (size_t i = 0; i < G_N_ELEMENTS(seconds); i++)
		assert_int_equal(next_seconds(&schedule, cost_ms[i], LOWEST_OVERHEAD), seconds[i]);
}

TEST(a_growing_profile_keeps_to_its_share_of_a_core)
{
	struct checkpoint_schedule schedule = {0};
	unsigned seconds = 0, total_ms = 0;

	/* For a day, a checkpoint costs 50 ms more with each hour. */
	for (unsigned cost_ms = 0; seconds < 86400; cost_ms = 20 + seconds / 72) {
		total_ms += cost_ms;
		seconds += next_seconds(&schedule, cost_ms, DEFAULT_OVERHEAD);
	}
	assert_in_range(total_ms, 1.4 * seconds, 1.55 * seconds);
}

TEST(a_larger_budget_allows_more)
{
	struct checkpoint_schedule schedule = {.last_cost_ns = NS_PER_SECOND};

	assert_in_range(next_seconds(&schedule, 300, DEFAULT_OVERHEAD), 199, 200);
	assert_in_range(next_seconds(&schedule, 300, 4 * DEFAULT_OVERHEAD), 49, 50);
	assert_in_range(next_seconds(&schedule, 300, UNLIMITED_OVERHEAD), 199, 200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_profile_is_never_30_seconds_old),
		cmocka_unit_test(a_growing_profile_keeps_to_its_share_of_a_core),
		cmocka_unit_test(a_larger_budget_allows_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
