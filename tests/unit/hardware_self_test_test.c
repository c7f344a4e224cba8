/* The self-test must pass hardware whose branch records are right, and no other. */
#include <Zydis/Zydis.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "recorded_stacks.h"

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

/* A software event plays the part of hardware that a hypervisor offers but does not implement. */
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_KERNEL(the_self_test_passes_right_records_and_no_others),
		IN_KERNEL(the_self_test_fails_events_that_give_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
