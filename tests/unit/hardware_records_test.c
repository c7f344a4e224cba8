/* How the BPF program turns stacks of branch records into weighted counts. */
#include "recorded_stacks.h"

#include "sampler.skel.h"

#define KERNEL 0xffffffff81000000

static void keep_branch(const struct count_slot *slot, void *branches)
{
	if (!(slot->key.detail & DETAIL_SAMPLE))
		g_array_append_vals(branches, slot, 1);
}

static int by_source(const void *a, const void *b)
{
	return compare_leading_keys(&((const struct count_slot *)a)->key,
				    &((const struct count_slot *)b)->key);
}

static GArray *drain_branches(uint64_t *lost)
{
	GArray *branches = array_new(struct count_slot);

	*lost = drain_run(&drain, keep_branch, branches);
	g_array_sort(branches, by_source);
	return branches;
}

/* Checks the one row that there must be. */
static void expect_row(uint64_t count, uint64_t weight, uint64_t detail)
{
	uint64_t lost;
	g_autoptr(GArray) branches = drain_branches(&lost);
	const struct count_slot *slot = &g_array_index(branches, struct count_slot, 0);

	assert_int_equal(branches->len, 1);
	assert_int_equal(slot->count, count);
	assert_int_equal(slot->weight, weight);
	assert_int_equal(slot->key.detail, detail);
}

#define RUN(bytes) (DETAIL_HAS_RUN | (bytes) << DETAIL_NUMBER_SHIFT)

TEST(a_stack_gives_branches_and_the_runs_between_them)
{
	const struct perf_branch_entry newest_first[] = {
		ENTRY(0x3008, 0x2025, .type = PERF_BR_RET),
		ENTRY(0x2020, 0x3000, .type = PERF_BR_IND_CALL, .mispred = 1),
		ENTRY(0x1000, 0x2000, .type = PERF_BR_COND, .predicted = 1, .cycles = 0xffff),
		ENTRY(0x0800, 0x9000),
	};
	const uint64_t details[] = {
		BRANCH_CONDITIONAL, /* The entry before it lies ahead: a filter has closed a gap. */
		BRANCH_INDIRECT_CALL | DETAIL_MISPREDICTED | RUN(0x20),
		BRANCH_RETURN | RUN(8),
	};
	const unsigned instructions = INSTRUCTIONS_PER_RUN + 9 + 3;
	uint64_t lost;

	for (int i = 0; i < 3; i++)
		feed(newest_first, 4);

	g_autoptr(GArray) branches = drain_branches(&lost);
	assert_int_equal(branches->len, 3);
	for (unsigned i = 0; i < 3; i++) {
		const struct count_slot *slot = &g_array_index(branches, struct count_slot, i);

		assert_int_equal(slot->key.to, newest_first[2 - i].to);
		assert_int_equal(slot->key.detail, details[i]);
		assert_int_equal(slot->count, 3);
		assert_int_equal(slot->weight, 3 * STACK_NS / instructions);
	}
}

TEST(invalid_entries_are_counted_and_start_no_run)
{
	const struct perf_branch_entry newest_first[] = {
		ENTRY(0x5000, 0x6000, .type = PERF_BR_UNCOND),
		ENTRY(0x2010, 0x5000, .type = PERF_BR_UNCOND),
		ENTRY(0, 0),
		ENTRY(0x1000, 0x2000, .abort = 1),
		ENTRY(0x1000, 0x2000, .type = PERF_BR_SYSCALL),
		ENTRY(0x0800, 0x1000, .type = PERF_BR_UNCOND),
	};

	feed(newest_first, 6);
	feed(NULL, 0);
	feed(NULL, -ENOENT);
	expect_row(1, STACK_NS, BRANCH_JUMP | RUN(0));
	assert_int_equal(bpf->bss->statistics.invalid_records, 3);
	assert_int_equal(bpf->bss->statistics.samples_without_records, 2);
}

TEST(a_run_goes_on_past_the_kernel_and_wrong_paths)
{
	const struct perf_branch_entry newest_first[] = {
		ENTRY(0x2020, 0x5000, .type = PERF_BR_COND, .spec = PERF_BR_SPEC_CORRECT_PATH),
		ENTRY(0x2018, 0x7000, .type = PERF_BR_COND, .spec = PERF_BR_SPEC_WRONG_PATH),
		ENTRY(KERNEL, 0x2012, .type = PERF_BR_SYSRET),
		ENTRY(0x1000, 0x2000, .type = PERF_BR_CALL),
	};

	feed(newest_first, 4);
	expect_row(1, STACK_NS / 9, BRANCH_CONDITIONAL | RUN(0x20));
	assert_int_equal(bpf->bss->statistics.invalid_records, 0);
}

TEST(a_doubled_newest_entry_counts_once)
{
	const struct perf_branch_entry back = ENTRY(0x2010, 0x1800, .type = PERF_BR_RET);

	feed((struct perf_branch_entry[]){back, back, ENTRY(0x1000, 0x2000)}, 3);
	expect_row(1, STACK_NS / 5, BRANCH_RETURN | RUN(0x10));
}

/* A loop of one branch, whose body is `bytes` long. */
static void feed_loop(unsigned depth, unsigned bytes)
{
	struct perf_branch_entry entries[MAX_HARDWARE_RECORDS];

	for (unsigned i = 0; i < depth; i++)
		entries[i] = ENTRY(0x1000 + bytes, 0x1000);
	feed(entries, depth);
}

TEST(weights_follow_from_what_a_stack_covers)
{
	require_root();
	/* In the same time, a loop of 4 instructions goes round thrice as often as one of 12. */
	feed_loop(32, 12);
	expect_row(30, STACK_NS / 4, BRANCH_UNKNOWN | RUN(12));
	feed_loop(32, 44);
	expect_row(30, STACK_NS / 12, BRANCH_UNKNOWN | RUN(44));

	/* Just after a context switch, each record weighs what it does in a full stack. */
	bpf->bss->hardware.depth = 32;
	feed_loop(5, 28);
	expect_row(3, 3 * STACK_NS / (30 * 8), BRANCH_UNKNOWN | RUN(28));

	/* An event that counts branches has favoured no loop for its length. */
	bpf->bss->hardware.depth = 16;
	bpf->bss->hardware.counts_branches = true;
	feed_loop(16, 44);
	expect_row(14, STACK_NS / INSTRUCTIONS_PER_RUN, BRANCH_UNKNOWN | RUN(44));
}

static const struct perf_branch_entry one_instruction[] = {ENTRY(0x2000, 0x3000),
							   ENTRY(0x1000, 0x2000)};

TEST(stacks_stand_for_all_the_time_however_few_come)
{
	uint64_t total_ns = 0, lost;

	require_root();
	bpf->bss->hardware.planned_ns = NS_PER_MS;
	/* The kernel throttles the event, or lends its counter out, to a tenth and back. */
	for (int i = 0; i < 600; i++) {
		total_ns += bpf->bss->timed_ns = i / 200 == 1 ? 10 * NS_PER_MS : NS_PER_MS;
		run_stack(one_instruction, 2);
	}

	g_autoptr(GArray) branches = drain_branches(&lost);
	assert_in_range(g_array_index(branches, struct count_slot, 0).weight, total_ns - NS_PER_MS,
			total_ns + NS_PER_MS);
}

TEST(a_skid_keeps_only_records_that_lead_to_the_thread)
{
	require_root();
	bpf->bss->skidded_from = 0x3010;
	feed(one_instruction, 2);
	bpf->bss->skidded_from = 0x7f0000003010;
	feed(one_instruction, 2);
	expect_row(1, STACK_NS, BRANCH_UNKNOWN | RUN(0));
	assert_int_equal(bpf->bss->statistics.samples_without_records, 1);
}

TEST(what_does_not_fit_the_map_is_counted)
{
	struct perf_branch_entry entries[MAX_HARDWARE_RECORDS];
	uint64_t lost;

	for (int stack = 0; stack < 3; stack++) {
		for (int i = 0; i < MAX_HARDWARE_RECORDS; i++)
			entries[i] = ENTRY(0x1000 * (stack + 1) + i, 0x9000);
		feed(entries, MAX_HARDWARE_RECORDS);
	}
	assert_true(drain_is_filling(&drain));

	g_autoptr(GArray) branches = drain_branches(&lost);
	assert_in_range(branches->len, SLOTS - 1, SLOTS);
	/* The three samples themselves either share a slot or are lost too. */
	assert_int_equal(branches->len + lost,
			 3 * (MAX_HARDWARE_RECORDS - 1) + (branches->len == SLOTS ? 3 : 0));
	assert_false(drain_is_filling(&drain));
}

/* Only a machine with the hardware loads this program in a capture, so it is tried here. */
TEST(the_program_for_hardware_loads)
{
	require_root();

	struct sampler_bpf *sampler = sampler_bpf__open();
	if (!sampler) {
		fail_msg("cannot open the sampler");
		return;
	}
	drain_set_size(sampler, SLOTS);
	bpf_program__set_autoload(sampler->progs.look_ahead, false);
	bpf_map__set_max_entries(sampler->maps.lookahead_states, 1);
	assert_int_equal(sampler_bpf__load(sampler), 0);
	sampler_bpf__destroy(sampler);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_KERNEL(a_stack_gives_branches_and_the_runs_between_them),
		IN_KERNEL(invalid_entries_are_counted_and_start_no_run),
		IN_KERNEL(a_run_goes_on_past_the_kernel_and_wrong_paths),
		IN_KERNEL(a_doubled_newest_entry_counts_once),
		IN_KERNEL(weights_follow_from_what_a_stack_covers),
		IN_KERNEL(stacks_stand_for_all_the_time_however_few_come),
		IN_KERNEL(a_skid_keeps_only_records_that_lead_to_the_thread),
		IN_KERNEL(what_does_not_fit_the_map_is_counted),
		IN_KERNEL(the_program_for_hardware_loads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
