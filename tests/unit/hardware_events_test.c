/* Choosing the perf event that records branches, and watching it while it runs. */
#include "recorded_stacks.h"

#define ALLOWED_SHARE 0.001

/* An event that never fires stands for the hardware. */
static struct hardware *start_hardware(struct hardware_state *shared, uint64_t switch_ns)
{
	static struct sample_source source;

	require_root();
	source = (struct sample_source){
		.hardware.event = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY},
		.traits = {.ns_per_event = 1, .switch_ns = switch_ns}};

	struct hardware *hardware = hardware_start(&source, NULL, shared, 10 * NS_PER_MS, NULL);
	assert_true(hardware && shared->is_recording);
	return hardware;
}

TEST(records_that_stop_coming_are_noticed)
{
	struct hardware_state shared;
	struct hardware *hardware = start_hardware(&shared, 0);
	g_autoptr(GError) error = NULL;

	for (; shared.ticks < 1000; shared.ticks += 25, shared.stacks++)
		assert_true(hardware_check(hardware, ALLOWED_SHARE, NULL));
	assert_true(hardware_check(hardware, ALLOWED_SHARE, NULL));
	shared.ticks += 50;
	assert_false(hardware_check(hardware, ALLOWED_SHARE, &error));
	assert_true(error && strstr(error->message, "stopped coming"));
	hardware_stop(hardware);
	assert_false(shared.is_recording);
}

TEST(switches_that_cost_too_much_are_noticed)
{
	struct hardware_state shared;
	struct hardware *hardware = start_hardware(&shared, NS_PER_MS);
	g_autoptr(GError) error = NULL;

	/* Each sleep is a context switch, which this source says costs as much as it lasts. */
	for (int i = 0; i < 5000 && hardware_check(hardware, ALLOWED_SHARE, &error); i++)
		g_usleep(1000); /* Sleeps because switching is the workload. */
	assert_true(error && strstr(error->message, "context switches"));
	assert_true(hardware_switching_share(hardware) > ALLOWED_SHARE);
	hardware_stop(hardware);
}

TEST(each_kind_of_cpu_gets_its_event)
{
	g_autofree char *root = g_dir_make_tmp(NULL, NULL);
	g_autofree char *brs = g_build_filename(root, "cpu/events/branch-brs", NULL);
	struct hardware_source source = hardware_source_find(root);

	assert_int_equal(source.event.config, PERF_COUNT_HW_CPU_CYCLES);
	assert_true(source.event.sample_type & PERF_SAMPLE_BRANCH_STACK);
	assert_true(source.event.exclude_kernel && !source.counts_branches);

	assert_int_equal(g_mkdir_with_parents(brs, 0700), 0);
	source = hardware_source_find(root);
	assert_true(g_spawn_sync(NULL, (char *[]){"rm", "-r", root, NULL}, NULL,
				 G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL, NULL));
	assert_true(source.counts_branches);
	assert_int_equal(source.event.type, PERF_TYPE_RAW);
	assert_int_equal(source.event.config, 0xc4);
	assert_int_equal(source.event.branch_sample_type,
			 PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_KERNEL(records_that_stop_coming_are_noticed),
		IN_KERNEL(switches_that_cost_too_much_are_noticed),
		cmocka_unit_test(each_kind_of_cpu_gets_its_event),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
