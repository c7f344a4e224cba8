/* Trials of hardware breakpoints: their limits in the kernel, and the rates that their logs give.
 */
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "collect/breakpoints/rate.h"
#include "collect/breakpoints/scaling.h"
#include "collect/breakpoints/trial.h"
#include "collect/kernel/kernel.h"
#include "collect/kernel/tracker.h"

#include "unit.h"

#define HIT_NS 10000

#define assert_near(value, wanted, share)                                                          \
	assert_float_equal((double)(value), (double)(wanted), (double)(wanted) * (share))

__attribute__((noinline)) static void entered(void)
{
	__asm__ volatile("");
}

__attribute__((noinline)) static void never_entered(void)
{
	abort();
}

/* Nothing ends the trial until the calls are over, as if bpfprof had been stopped. */
static struct trial_log run_trial(uint64_t longest_ns, unsigned long pause_us)
{
	const struct trial_plan plan = {.cpu = sched_getcpu(),
					.addresses = {(uintptr_t)never_entered, (uintptr_t)entered},
					.count = 2,
					.most_entries = 16,
					.longest_ns = longest_ns};
	cpu_set_t here;

	if (geteuid() != 0 && !g_getenv("CI")) {
		print_message("needs root\n");
		skip();
	}
	CPU_ZERO(&here);
	CPU_SET(plan.cpu, &here);
	assert_int_equal(sched_setaffinity(0, sizeof(here), &here), 0);
	assert_true(kernel_prepare(NULL));

	owned(tracker) tracker = tracker_new(NULL, NULL, NULL);
	assert_non_null(tracker);

	const struct shared_state shared = {.tracker = tracker, .maps = g_ptr_array_new()};
	tracker_offer_maps(tracker, shared.maps);

	owned(trials) trials = trials_new(&shared, NULL);
	g_ptr_array_unref(shared.maps);
	assert_non_null(trials);
	assert_true(trial_begin(trials, &plan));
	g_usleep(pause_us); /* Sleeps because the trial's deadline is what is tested. */
	for (int i = 0; i < 1000; i++)
		entered();
	return *trial_end(trials);
}

TEST(a_breakpoint_disarms_itself_after_its_hits)
{
	const struct trial_log log = run_trial(10 * NS_PER_SECOND, 0);

	assert_int_equal(log.entries[0], 0);
	assert_int_equal(log.entries[1], 16);
	/* This process is no target, so none of its hits are logged. */
	assert_int_equal(log.hit_count, 0);
	assert_int_equal(log.exposure_ns, 0);
}

TEST(a_breakpoint_disarms_itself_at_its_deadline)
{
	assert_int_equal(run_trial(NS_PER_MS, 100000).entries[1], 0);
}

/* The log of a function that is entered every `gap_ns`, where a hit costs `hit_ns`. */
static struct trial_log steady_log(unsigned most_entries, double gap_ns, double hit_ns,
				   bool times_trap)
{
	struct trial_log log = {
		.most_entries = most_entries, .times_trap = times_trap, .is_over = true};
	double now = gap_ns / 2 + hit_ns;

	for (; log.entries[0] < most_entries && now < 4 * NS_PER_MS; now += gap_ns + hit_ns) {
		log.entries[0]++;
		log.hits[log.hit_count++] = (struct trial_hit){now, 0};
		log.exposure_ns = now;
		if (times_trap)
			log.hits[log.hit_count++] = (struct trial_hit){now += hit_ns, 1};
	}
	if (log.entries[0] < most_entries)
		log.exposure_ns = 4 * NS_PER_MS;
	return log;
}

static struct trial_rate rate_of(struct trial_log log, unsigned branches)
{
	const struct disturbance disturbance = disturbance_of(HIT_NS, branches);

	return trial_rate(&log, 0, &disturbance);
}

TEST(the_cost_of_hits_is_taken_off)
{
	assert_near(1 / rate_of(steady_log(16, 490e3, HIT_NS, false), 0).entries_per_ns, 490e3,
		    0.01);
	assert_near(1 / rate_of(steady_log(16, 40e3, HIT_NS, false), 0).entries_per_ns, 40e3, 0.05);
}

TEST(a_timing_breakpoint_shows_what_hits_cost_this_time)
{
	const struct trial_rate rate = rate_of(steady_log(32, 1000, 1.3 * HIT_NS, true), 0);

	assert_near(rate.hit_ns, 1.3 * HIT_NS, 0.001);
	assert_near(1 / rate.entries_per_ns, 1000, 0.01);
	assert_false(rate.is_too_fast);
	assert_true(rate_of(steady_log(32, 50, HIT_NS, true), 0).is_too_fast);
}

TEST(a_large_program_loses_time_to_cold_predictors)
{
	const struct trial_log log = steady_log(16, 225e3, HIT_NS, false);

	assert_near(1 / rate_of(log, 100000).entries_per_ns, 200e3, 0.05);
	assert_true(rate_of(steady_log(32, 1000, HIT_NS, true), 100000).is_too_fast);
}

TEST(a_target_that_was_elsewhere_gives_no_rate)
{
	assert_false(rate_of((struct trial_log){.most_entries = 16, .is_over = true}, 0).is_known);
}

TEST(the_hits_of_other_breakpoints_are_taken_off_too)
{
	const struct disturbance disturbance = disturbance_of(HIT_NS, 0);
	struct trial_log log = {.most_entries = 16, .is_over = true};

	/* In each 50 us of the program's own, breakpoint 0 is hit, and 2 as well every fifth time.
	 */
	for (unsigned round = 1; round <= 15; round++) {
		log.hits[log.hit_count++] = (struct trial_hit){log.exposure_ns += 50e3 + HIT_NS, 0};
		if (round % 5 == 0)
			log.hits[log.hit_count++] =
				(struct trial_hit){log.exposure_ns += HIT_NS, 2};
	}
	assert_near(1 / trial_rate(&log, 0, &disturbance).entries_per_ns, 50e3, 0.001);
	assert_near(1 / trial_rate(&log, 2, &disturbance).entries_per_ns, 250e3, 0.001);
	log.entries[2] = 16;
	assert_false(trial_rate(&log, 2, &disturbance).is_known);
}

#define RARE 0x1000
#define HOT 0x2000
#define CALL_SITE 0x3000

static const struct pick_limits wide = {1e-3, 1e-3};

struct bench {
	struct image *image;
	struct window *window;
	struct scaling *scaling;
	struct callees *callees;
};

static struct bench bench_new(void)
{
	struct bench bench = {image_of_executable(getpid()), window_new(0), scaling_new(), NULL};

	bench.callees = scaling_callees(bench.scaling, bench.image);
	return bench;
}

static void bench_done(struct bench *bench)
{
	scaling_free(bench->scaling);
	window_free(bench->window);
	image_unref(bench->image);
}

/* A second of samples, in which each of two functions has that weight. */
static void sample(const struct bench *bench, uint64_t weight)
{
	callees_see_time(bench->callees, NS_PER_SECOND);
	for (uint64_t address = RARE; address <= HOT; address += HOT - RARE) {
		const struct sampled_branch call = {CALL_SITE, address, BRANCH_CALL, 10,
						    weight,    0,	10};

		callees_see_branch(bench->callees, bench->image, &call);
		callees_see_heat(bench->callees, bench->image, address,
				 address == HOT ? 3500 : 1000);
	}
	scaling_settle(bench->scaling, 0, bench->window);
}

static uint64_t try_hottest(const struct bench *bench, double entries_per_ns)
{
	const struct finding finding = {entries_per_ns, entries_per_ns / 2, 1000};
	struct candidate candidate;

	assert_true(callees_pick(bench->callees, PICK_HOTTEST, &wide, &candidate));
	callees_add_trial(bench->callees, &candidate, bench->image, &finding);
	scaling_add_cost(bench->scaling, 0, 0);
	return candidate.address;
}

TEST(a_trial_is_held_against_samples_that_had_no_say_in_the_choice)
{
	struct bench bench = bench_new();
	struct candidate candidate;

	sample(&bench, 50000);
	assert_false(callees_pick(bench.callees, PICK_STEADY, &wide, &candidate));
	sample(&bench, 50000);
	assert_false(callees_pick(bench.callees, PICK_STEADY, &(struct pick_limits){1e-6, 1},
				  &candidate));
	try_hottest(&bench, 4e-5);
	for (int second = 0; second < 15; second++)
		sample(&bench, 10000);

	const struct breakpoint_trial *row =
		(void *)bench.window->profile->breakpoint_trials.rows->data;

	assert_int_equal(location_address(row->function), HOT);
	assert_int_equal(row->trials, 1);
	assert_int_equal(row->samples, 150);
	assert_near((double)row->entries / row->weight, 4, 0.02);
	assert_near(row->least_entries, row->entries / 2.0, 0.02);
	assert_near(row->entries_squared, row->entries * row->entries, 0.02);
	bench_done(&bench);
}

TEST(the_hottest_functions_take_turns)
{
	struct bench bench = bench_new();

	sample(&bench, 10000);
	sample(&bench, 10000);
	for (int turn = 0; turn < 3; turn++)
		assert_int_equal(try_hottest(&bench, 4e-5), HOT);
	assert_int_equal(try_hottest(&bench, 4e-5), RARE);
	bench_done(&bench);
}

TEST(a_function_that_cannot_be_tried_does_not_keep_its_turn)
{
	struct bench bench = bench_new();
	struct candidate candidate;

	sample(&bench, 10000);
	sample(&bench, 10000);
	for (int turn = 0; turn < 3; turn++) {
		assert_true(callees_pick(bench.callees, PICK_HOTTEST, &wide, &candidate));
		assert_int_equal(candidate.address, HOT);
		callees_pass_over(bench.callees, &candidate);
	}
	assert_int_equal(try_hottest(&bench, 4e-5), RARE);
	bench_done(&bench);
}

static void see_loop(const struct bench *bench, uint64_t start)
{
	const struct sampled_branch loop = {start + 8, start, BRANCH_CONDITIONAL, 999, 1e8, 0, 10};

	callees_see_branch(bench->callees, bench->image, &loop);
}

static uint64_t hottest_place(const struct bench *bench)
{
	struct candidate candidate;

	return callees_pick(bench->callees, PICK_HOTTEST, &wide, &candidate) ? candidate.place : 0;
}

TEST(no_breakpoint_shares_a_cache_line_with_busy_code)
{
	struct bench bench = bench_new();

	sample(&bench, 10000);
	sample(&bench, 10000);
	see_loop(&bench, HOT + 64);
	assert_int_equal(hottest_place(&bench), HOT);
	see_loop(&bench, HOT + 48);
	assert_int_equal(hottest_place(&bench), CALL_SITE);
	callees_see_branch(bench.callees, bench.image,
			   &(struct sampled_branch){CALL_SITE + 5, HOT, BRANCH_CALL, 1, 1, 0, 1});
	assert_int_equal(hottest_place(&bench), RARE);
	see_loop(&bench, RARE - 4);
	see_loop(&bench, CALL_SITE + 16);
	assert_int_equal(hottest_place(&bench), 0);
	bench_done(&bench);
}

static bool wants_more_trials(unsigned idle_trials_in_ten, uint64_t counters, uint64_t readings)
{
	struct bench bench = bench_new();

	sample(&bench, 10000);
	sample(&bench, 10000);
	for (unsigned i = 0; i < 100; i++)
		try_hottest(&bench, i % 10 < idle_trials_in_ten ? 0 : 4e-5);
	sample(&bench, 10000);
	scaling_see_reading(bench.scaling,
			    &(struct counter_reading){.counters = counters, .readings = readings});

	bool is_uncertain = scaling_is_uncertain(bench.scaling);

	bench_done(&bench);
	return is_uncertain;
}

TEST(trials_slow_down_once_they_agree_or_counters_give_the_pace)
{
	assert_false(wants_more_trials(0, 0, 0));
	assert_true(wants_more_trials(9, 0, 0));
	assert_false(wants_more_trials(9, 2, 100));
	assert_true(wants_more_trials(9, 50, 100));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_breakpoint_disarms_itself_after_its_hits),
		cmocka_unit_test(a_breakpoint_disarms_itself_at_its_deadline),
		cmocka_unit_test(the_cost_of_hits_is_taken_off),
		cmocka_unit_test(a_timing_breakpoint_shows_what_hits_cost_this_time),
		cmocka_unit_test(a_large_program_loses_time_to_cold_predictors),
		cmocka_unit_test(a_target_that_was_elsewhere_gives_no_rate),
		cmocka_unit_test(the_hits_of_other_breakpoints_are_taken_off_too),
		cmocka_unit_test(a_trial_is_held_against_samples_that_had_no_say_in_the_choice),
		cmocka_unit_test(the_hottest_functions_take_turns),
		cmocka_unit_test(no_breakpoint_shares_a_cache_line_with_busy_code),
		cmocka_unit_test(a_function_that_cannot_be_tried_does_not_keep_its_turn),
		cmocka_unit_test(trials_slow_down_once_they_agree_or_counters_give_the_pace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
