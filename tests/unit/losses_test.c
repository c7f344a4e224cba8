/* The parts that checkpoints and the counts of losses depend on. */
#include "base/units.h"
#include "collect/samples/rows.h"

#include "unit.h"

#define SEED 1
#define PERIOD_MS 10

static uint64_t unsampled_ms(uint64_t cpu_ms, uint64_t sampled_ms)
{
	owned(profile) profile = profile_new();

	profile->totals[TOTAL_CPU_NS] = cpu_ms * NS_PER_MS;
	table_add(&profile->kernel_times, &(struct sampled_time){1, 1, sampled_ms * NS_PER_MS});
	samples_note_unsampled_time(profile, PERIOD_MS * NS_PER_MS);
	return profile->losses[LOSS_UNSAMPLED_MS];
}

TEST(time_without_samples_is_a_loss_unless_chance_explains_it)
{
	assert_int_equal(unsampled_ms(10000, 0), 10000);
	assert_int_equal(unsampled_ms(10000, 6000), 4000);
	assert_int_equal(unsampled_ms(10000, 9500), 0);
	assert_int_equal(unsampled_ms(10000, 11000), 0);
	assert_int_equal(unsampled_ms(50, 0), 0);
}

TEST(a_table_that_is_sorted_again_and_again_keeps_every_count)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	uint64_t expected[2000] = {0};
	struct table table;

	table_init(&table, sizeof(struct sampled_time), 1);
	for (int round = 0; round < 200; round++) {
		const struct sampled_time *last = NULL;

		for (int i = g_rand_int_range(random, 0, 30); i > 0; i--) {
			uint64_t at = g_rand_int_range(random, 0, G_N_ELEMENTS(expected));

			expected[at]++;
			table_add(&table, &(struct sampled_time){at, 1, at});
		}
		table_sort(&table);
		table_for_each(const struct sampled_time, row, &table) {
			assert_true(!last || last->at < row->at);
			assert_int_equal(row->samples, expected[row->at]);
			assert_int_equal(row->ns, row->samples * row->at);
			last = row;
		}
	}
	for (uint64_t at = 0; at < G_N_ELEMENTS(expected); at++)
		assert_int_equal(table_values(&table, &at) != NULL, expected[at] > 0);
	table_done(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_without_samples_is_a_loss_unless_chance_explains_it),
		cmocka_unit_test(a_table_that_is_sorted_again_and_again_keeps_every_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
