/* No machine at hand records branches, so this gives the kernel's side what such hardware would. */
#include <Zydis/Zydis.h>
#include <bpf/bpf.h>
#include <glib/gstdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/units.h"
#include "collect/samples/hardware.h"
#include "collect/samples/verdict.h"

#include "recorded_stacks.skel.h"
#include "sampler.skel.h"
#include "unit.h"

#define SLOTS 64
#define KERNEL 0xffffffff81000000
#define STACK_NS 25200

/* The kernel's own type, so that the bit fields that the BPF program decodes are checked too. */
#define ENTRY(source, ...) ((struct perf_branch_entry){.from = source, __VA_ARGS__})

static struct recorded_stacks_bpf *bpf;
static struct drain drain;

static int load(void **state G_GNUC_UNUSED)
{
	bpf = recorded_stacks_bpf__open();
	if (!bpf)
		return 1;
	drain_set_size(bpf, SLOTS);
	if (recorded_stacks_bpf__load(bpf) == 0)
		return !drain_init(&drain, bpf->maps.counts, &bpf->bss->count_control, NULL);
	return geteuid() == 0 || g_getenv("CI");
}

static int unload(void **state G_GNUC_UNUSED)
{
	drain_done(&drain);
	recorded_stacks_bpf__destroy(bpf);
	return 0;
}

static void require_root(void)
{
	if (!drain.slots) {
		print_message("needs root\n");
		skip();
	}
}

static void run_stack(const struct perf_branch_entry *entries, long count)
{
	require_root();
	if (count > 0)
		memcpy(&bpf->bss->stack, entries, count * sizeof(*entries));
	bpf->bss->stack_bytes = count > 0 ? count * (long)sizeof(*entries) : count;
	LIBBPF_OPTS(bpf_test_run_opts, options);
	assert_int_equal(bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.count_stack), &options),
			 0);
}

/* The stack stands for STACK_NS. */
static void feed(const struct perf_branch_entry *entries, long count)
{
	require_root();
	bpf->bss->hardware.unclaimed_ns = STACK_NS * CLAIMS_PER_BALANCE;
	run_stack(entries, count);
}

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

static uint64_t stepped_address(pid_t child)
{
	struct user_regs_struct registers;

	assert_int_equal(ptrace(PTRACE_SINGLESTEP, child, 0, 0), 0);
	assert_int_equal(waitpid(child, NULL, 0), child);
	assert_int_equal(ptrace(PTRACE_GETREGS, child, 0, &registers), 0);
	return registers.rip;
}

static unsigned perf_type(const ZydisDecodedInstruction *instruction)
{
	bool is_direct = instruction->raw.imm[0].is_relative;

	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return is_direct ? PERF_BR_CALL : PERF_BR_IND_CALL;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return is_direct ? PERF_BR_UNCOND : PERF_BR_IND;
	case ZYDIS_CATEGORY_RET:
		return PERF_BR_RET;
	default:
		return PERF_BR_COND;
	}
}

#define STEPPED_BRANCHES 64

/* What the self-test's code really does, newest first, as single steps show it. */
static void step_known_code(struct perf_branch_entry *entries)
{
	pid_t child = fork();

	if (child == 0) {
		if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0)
			known_code(STEPPED_BRANCHES);
		_exit(0);
	}
	assert_int_equal(waitpid(child, NULL, 0), child);
	while (stepped_address(child) != (uintptr_t)known_code)
		continue;

	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (uint64_t at = (uintptr_t)known_code, left = STEPPED_BRANCHES; left > 0;) {
		ZydisDecodedInstruction instruction;
		uint64_t next = stepped_address(child);

		ZydisDecoderDecodeInstruction(&decoder, NULL, (void *)at,
					      (uintptr_t)known_code_end - at, &instruction);
		if (next != at + instruction.length)
			entries[--left] = ENTRY(at, next, .type = perf_type(&instruction));
		at = next;
	}
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

enum shape {
	SHAPE_INTEL,
	SHAPE_SKYLAKE,
	SHAPE_ZEN_3,
	SHAPE_WRONG_PATHS,
	FIRST_FAULTY_SHAPE,
	SHAPE_OLDEST_FIRST = FIRST_FAULTY_SHAPE,
	SHAPE_NO_RETURNS,
	SHAPE_FUSED_SOURCE,
	SHAPE_WRONG_KINDS,
	SHAPE_CUT_ADDRESSES,
	SHAPE_PART_FOREIGN,
	SHAPE_STUCK,
	SHAPE_ZEROS,
	SHAPE_EMPTY,
	SHAPE_COUNT
};

/* Makes the stack that such hardware would give where the truth is `real`. Returns its depth. */
static int shape_stack(enum shape shape, const struct perf_branch_entry *real,
		       struct perf_branch_entry *stack)
{
	int depth = 0, full = shape == SHAPE_ZEN_3 ? 16 : 32;

	for (int i = 0; i < full && shape != SHAPE_EMPTY; i++) {
		struct perf_branch_entry entry = real[shape == SHAPE_OLDEST_FIRST ? full - i : i];

		if (shape == SHAPE_SKYLAKE && i == 0)
			entry = real[1];
		if (shape == SHAPE_ZEN_3)
			entry.type = PERF_BR_UNKNOWN;
		if (shape == SHAPE_WRONG_PATHS && i % 5 == 0)
			stack[depth++] =
				ENTRY(entry.to, entry.from, .spec = PERF_BR_SPEC_WRONG_PATH);
		if (shape == SHAPE_NO_RETURNS && entry.type == PERF_BR_RET)
			continue;
		if (shape == SHAPE_FUSED_SOURCE && entry.type == PERF_BR_COND)
			entry.from -= 4;
		if (shape == SHAPE_WRONG_KINDS && entry.type == PERF_BR_IND_CALL)
			entry.type = PERF_BR_CALL;
		if (shape == SHAPE_CUT_ADDRESSES)
			entry = ENTRY(entry.from & 0xffff, entry.to & 0xffff);
		if (shape == SHAPE_PART_FOREIGN && i >= 24)
			entry = ENTRY(0x1010, 0x1000);
		if (shape == SHAPE_STUCK)
			entry = real[0];
		if (shape == SHAPE_ZEROS)
			entry = ENTRY(0, 0);
		stack[depth++] = entry;
	}
	return depth;
}

/* Returns the complaint, or NULL. */
static char *judge(enum shape shape, int stacks)
{
	static struct perf_branch_entry real[STEPPED_BRANCHES];
	struct perf_branch_entry stack[MAX_HARDWARE_RECORDS];
	g_autoptr(GError) error = NULL;

	require_root();
	if (!real[0].from)
		step_known_code(real);
	bpf->bss->hardware = (struct hardware_state){0};
	bpf->bss->statistics = (struct sampler_statistics){0};
	for (int i = 0; i < stacks; i++)
		feed(stack, shape_stack(shape, real + i % KNOWN_BRANCHES, stack));
	if (judge_known_records(&drain, &bpf->bss->hardware, &bpf->bss->statistics, &error))
		return NULL;
	return g_strdup(error->message);
}

TEST(the_self_test_passes_right_records_and_no_others)
{
	for (enum shape shape = 0; shape < SHAPE_COUNT; shape++) {
		g_autofree char *complaint = judge(shape, 48);
		const char *cause = shape >= SHAPE_ZEROS ? "without branch records" : "are wrong";

		if (shape < FIRST_FAULTY_SHAPE ? !!complaint
					       : !complaint || !strstr(complaint, cause))
			fail_msg("shape %d: %s", shape, complaint ?: "passes");
	}

	g_autofree char *complaint = judge(SHAPE_INTEL, FEWEST_JUDGED_STACKS - 1);
	assert_true(complaint && strstr(complaint, "hardly interrupts"));
}

/* A software event that the kernel accepts stands for hardware that a hypervisor only feigns. */
static char *self_test_with(uint64_t config, struct hardware_traits *traits)
{
	const struct hardware_source source = {.event = {.size = sizeof(source.event),
							 .type = PERF_TYPE_SOFTWARE,
							 .config = config}};
	g_autoptr(GError) error = NULL;
	cpu_set_t before, after;

	require_root();
	sched_getaffinity(0, sizeof(before), &before);
	assert_true(hardware_is_offered(&source, NULL));
	assert_false(self_test_run(&source, traits, &error));
	sched_getaffinity(0, sizeof(after), &after);
	assert_true(CPU_EQUAL(&before, &after));
	return g_strdup(error ? error->message : "");
}

TEST(the_self_test_fails_events_that_give_nothing)
{
	struct hardware_traits traits;
	g_autofree char *silent = self_test_with(PERF_COUNT_SW_DUMMY, &traits);
	g_autofree char *empty = self_test_with(PERF_COUNT_SW_CPU_CLOCK, &traits);

	assert_non_null(strstr(silent, "hardly interrupts"));
	assert_non_null(strstr(empty, "without branch records"));
}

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

	/* Each sleep is a switch, which is said to cost about as much as the sleep lasts. */
	for (int i = 0; i < 5000 && hardware_check(hardware, ALLOWED_SHARE, &error); i++)
		g_usleep(1000);
	assert_true(error && strstr(error->message, "context switches"));
	assert_true(hardware_switching_share(hardware) > ALLOWED_SHARE);
	hardware_stop(hardware);
}

/* No capture on a machine without the hardware would show that it does not. */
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

#define IN_KERNEL(test) cmocka_unit_test_setup_teardown(test, load, unload)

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
		IN_KERNEL(the_self_test_passes_right_records_and_no_others),
		IN_KERNEL(the_self_test_fails_events_that_give_nothing),
		IN_KERNEL(records_that_stop_coming_are_noticed),
		IN_KERNEL(switches_that_cost_too_much_are_noticed),
		IN_KERNEL(the_program_for_hardware_loads),
		cmocka_unit_test(each_kind_of_cpu_gets_its_event),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
