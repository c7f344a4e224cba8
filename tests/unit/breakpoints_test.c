/* Trials of hardware breakpoints: their limits in the kernel, and the rates that their logs give.
 */
#include <sched.h>

#include "base/units.h"
#include "collect/breakpoints/rate.h"
#include "collect/breakpoints/scaling.h"
#include "collect/breakpoints/trial.h"
#include "collect/kernel/kernel.h"

#include "unit.h"

#define HIT_NS 10000

#define assert_near(value, wanted, share)                                                          \
	assert_float_equal((double)(value), (double)(wanted), (double)(wanted) * (share))

__attribute__((noinline)) static void entered(void)
{
	__asm__ volatile("");
}

/* Nothing ends the trial until the calls are over, as if bpfprof had been stopped. */
static struct trial_log run_trial(uint64_t longest_ns, unsigned long pause_us)
{
	const struct commons commons = {.lent_maps = g_ptr_array_new()};
	const struct trial_plan plan = {sched_getcpu(), 0, (uintptr_t)entered, 0, 16, longest_ns};
	cpu_set_t here;

	if (geteuid() != 0 && !g_getenv("CI")) {
		print_message("needs root\n");
		skip();
	}
	CPU_ZERO(&here);
	CPU_SET(plan.cpu, &here);
	assert_int_equal(sched_setaffinity(0, sizeof(here), &here), 0);
	assert_true(kernel_prepare(NULL));

	owned(trials) trials = trials_new(&commons, NULL);
	g_ptr_array_unref(commons.lent_maps);
	assert_non_null(trials);
	assert_true(trial_begin(trials, &plan));
	g_usleep(pause_us);
	for (int i = 0; i < 1000; i++)
		entered();
	return *trial_end(trials);
}

TEST(a_breakpoint_disarms_itself_after_its_hits)
{
	const struct trial_log log = run_trial(10 * NS_PER_SECOND, 0);

	assert_int_equal(log.entries, 16);
	/* This process is no target, so nothing of it is kept. */
	assert_int_equal(log.hit_count, 0);
	assert_int_equal(log.exposure_ns, 0);
}

TEST(a_breakpoint_disarms_itself_at_its_deadline)
{
	assert_int_equal(run_trial(NS_PER_MS, 100000).entries, 0);
}

/* Of a function that is entered every `gap_ns`, where a hit costs `hit_ns`. */
static struct trial_log steady_log(unsigned most_entries, double gap_ns, double hit_ns, bool twins)
{
	struct trial_log log = {.most_entries = most_entries, .is_over = true};
	double now = gap_ns / 2 + hit_ns;

	for (; log.entries < most_entries && now < 4 * NS_PER_MS; now += gap_ns + hit_ns) {
		log.entries++;
		log.hits[log.hit_count++] = (struct trial_hit){now, false};
		log.exposure_ns = now;
		if (twins)
			log.hits[log.hit_count++] = (struct trial_hit){now += hit_ns, true};
	}
	if (log.entries < most_entries)
		log.exposure_ns = 4 * NS_PER_MS;
	return log;
}

static struct trial_rate rate_of(struct trial_log log, unsigned branches)
{
	const struct disturbance disturbance = disturbance_of(HIT_NS, branches);

	return trial_rate(&log, &disturbance);
}

TEST(the_cost_of_hits_is_taken_off)
{
	assert_near(1 / rate_of(steady_log(16, 490e3, HIT_NS, false), 0).entries_per_ns, 490e3,
		    0.01);
	assert_near(1 / rate_of(steady_log(16, 40e3, HIT_NS, false), 0).entries_per_ns, 40e3, 0.05);
}

TEST(a_twin_shows_what_hits_cost_this_time)
{
	const struct trial_rate rate = rate_of(steady_log(32, 1000, 1.3 * HIT_NS, true), 0);

	assert_near(rate.hit_ns, 1.3 * HIT_NS, 0.001);
	assert_near(1 / rate.entries_per_ns, 1000, 0.01);
	assert_false(rate.is_too_fast);
	assert_true(rate_of(steady_log(32, 50, HIT_NS, true), 0).is_too_fast);
}

TEST(a_large_program_loses_time_to_cold_predictors)
{
	const struct trial_log log = steady_log(16, 220e3, HIT_NS, false);

	assert_near(1 / rate_of(log, 100000).entries_per_ns, 200e3, 0.04);
	assert_true(rate_of(steady_log(32, 1000, HIT_NS, true), 100000).is_too_fast);
}

TEST(a_target_that_was_elsewhere_gives_no_rate)
{
	assert_false(rate_of((struct trial_log){.most_entries = 16, .is_over = true}, 0).is_known);
}

/* A second of samples, in which the function has 10 records. */
static void sample(struct scaling *scaling, uint64_t weight)
{
	struct callees *callees = scaling_callees(scaling, NULL);
	const struct sampled_branch call = {1, 0x1000, BRANCH_CALL, 10, weight, 0, 10};

	callees_see_time(callees, NS_PER_SECOND);
	callees_see_branch(callees, NULL, &call);
	scaling_settle(scaling, 0);
}

TEST(a_scale_needs_samples_that_had_no_say_in_the_choice)
{
	struct scaling *scaling = scaling_new();
	uint64_t totals[TOTAL_COUNT] = {0};
	struct candidate candidate;

	sample(scaling, 50000);
	assert_false(callees_pick(scaling_callees(scaling, NULL), 1e-3, &candidate));
	sample(scaling, 50000);
	assert_false(callees_pick(scaling_callees(scaling, NULL), 1e-6, &candidate));
	assert_true(callees_pick(scaling_callees(scaling, NULL), 1e-3, &candidate));
	for (int i = 0; i < 5; i++)
		callees_add_trial(scaling_callees(scaling, NULL), &candidate, 4e-5, 1000);
	sample(scaling, 10000);
	scaling_take(scaling, true, totals);
	assert_int_equal(totals[TOTAL_SCALE_ENTRIES], 0);

	sample(scaling, 10000);
	scaling_take(scaling, true, totals);
	assert_true(totals[TOTAL_SCALE_ENTRIES] >= FEWEST_SCALE_ENTRIES);
	assert_near((double)totals[TOTAL_SCALE_ENTRIES] / totals[TOTAL_SCALE_WEIGHT], 4, 0.01);
	scaling_free(scaling);
}

TEST(trials_that_disagree_give_no_scale)
{
	struct scaling *scaling = scaling_new();
	uint64_t totals[TOTAL_COUNT] = {0};
	struct candidate candidate;

	sample(scaling, 10000);
	sample(scaling, 10000);
	assert_true(callees_pick(scaling_callees(scaling, NULL), 1e-3, &candidate));
	for (int i = 0; i < 100; i++)
		callees_add_trial(scaling_callees(scaling, NULL), &candidate, i % 10 ? 0 : 4e-4,
				  1000);
	for (int i = 0; i < 10; i++)
		sample(scaling, 10000);
	scaling_take(scaling, false, totals);
	/* The error is 30%, so four such captures would do. */
	assert_near(totals[TOTAL_SCALE_ENTRIES], FEWEST_SCALE_ENTRIES / 4.0, 0.01);
	scaling_free(scaling);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_breakpoint_disarms_itself_after_its_hits),
		cmocka_unit_test(a_breakpoint_disarms_itself_at_its_deadline),
		cmocka_unit_test(the_cost_of_hits_is_taken_off),
		cmocka_unit_test(a_twin_shows_what_hits_cost_this_time),
		cmocka_unit_test(a_large_program_loses_time_to_cold_predictors),
		cmocka_unit_test(a_target_that_was_elsewhere_gives_no_rate),
		cmocka_unit_test(a_scale_needs_samples_that_had_no_say_in_the_choice),
		cmocka_unit_test(trials_that_disagree_give_no_scale),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
