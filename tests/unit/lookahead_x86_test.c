/* Look-ahead on small programs whose code is missing, changes, or depends on what is not known. */
#include <string.h>

#include "bpf/lookahead/lookahead.h"
#include "unit.h"

#define PROGRAM 0x400000ULL
#define ELSEWHERE 0x500000ULL
#define DATA 0x600000ULL
#define SAME_BUCKET_STRIDE ((__u64)POOL_SIZE * LINE_COUNT)
#define SHORT_JUMP 0xeb
#define SYSTEM_CALL 0x0f, 0x05

static struct lookahead la;
static __u8 program[2 * LINE_SIZE];

#define LOAD(...) load(0, (const __u8[]){__VA_ARGS__}, sizeof((const __u8[]){__VA_ARGS__}))

static void load(size_t offset, const __u8 *code, size_t size)
{
	memset(program, SHORT_JUMP, sizeof(program));
	memcpy(program + offset, code, size);
}

/* Every other byte is part of a short jump, so that a wrong fetch leaves a record. */
static bool read_target(void *buffer, __u32 size, __u64 address)
{
	memset(buffer, SHORT_JUMP, size);
	if (address - PROGRAM < sizeof(program))
		memcpy(buffer, program + (address - PROGRAM), size);
	return true;
}

static void begin(struct pt_regs regs)
{
	regs.ip = regs.ip ?: PROGRAM;
	lookahead_begin(&la, &regs, 0);
}

static enum stop_reason finish(void)
{
	lookahead_advance(&la, LOOKAHEAD_DEFAULT_INSTRUCTIONS);
	lookahead_finish(&la);
	return la.stop;
}

static __u64 result_of(struct pt_regs regs)
{
	begin(regs);
	assert_int_equal(finish(), STOP_SYSTEM_CALL);
	assert_int_equal(la.registers[RAX].unknown, 0);
	return la.registers[RAX].bits;
}

/* Loads from RCX addresses that are RDI apart, then jumps to RAX. */
static void expect_end_at_jump(struct pt_regs regs, __u64 target_line, enum stop_reason reason)
{
	LOAD(0x8b, 0x16,       /* mov (%rsi), %edx */
	     0x48, 0x01, 0xfe, /* add %rdi, %rsi */
	     0xe2, 0xf9,       /* loop back to the start */
	     0xff, 0xe0);      /* jmp *%rax */
	for (regs.ax = target_line; regs.ax < target_line + LINE_SIZE; regs.ax++) {
		begin(regs);
		assert_int_equal(finish(), reason);
		assert_int_equal(la.instructions, regs.cx * 3 + 1);
		assert_int_equal(la.record_count, regs.cx);
		assert_int_equal(la.records[la.record_count - 1].to, regs.ax);
	}
}

TEST(a_jump_to_an_impossible_address_ends_the_trace)
{
	struct pt_regs regs = {.cx = 1, .si = DATA};

	expect_end_at_jump(regs, 0, STOP_FAULT);
	expect_end_at_jump(regs, 1ULL << ADDRESS_BITS, STOP_FAULT);
}

TEST(new_code_ends_the_trace_when_the_pool_is_full)
{
	struct pt_regs regs = {.cx = USABLE_LINES - 1, .si = DATA, .di = LINE_SIZE};

	expect_end_at_jump(regs, ELSEWHERE, STOP_MEMORY_FULL);
}

TEST(new_code_ends_the_trace_when_its_bucket_is_full)
{
	struct pt_regs regs = {.cx = LONGEST_CHAIN + 1,
			       .si = ELSEWHERE + SAME_BUCKET_STRIDE,
			       .di = SAME_BUCKET_STRIDE};

	expect_end_at_jump(regs, ELSEWHERE, STOP_MEMORY_FULL);
}

TEST(code_that_changes_between_traces_is_decoded_again)
{
	/* At each offset, so that the byte that changes comes to lie in the next line too. */
	for (size_t offset = 0; offset < LINE_SIZE; offset++) {
		for (__u8 top = 1; top <= 2; top++) {
			const __u8 code[] = {0x90, 0xb8, 0,	     0,
					     0,	   top,	 SYSTEM_CALL}; /* mov $.., %eax */

			load(offset, code, sizeof(code));
			assert_int_equal(result_of((struct pt_regs){.ip = PROGRAM + offset}),
					 top << 24);
		}
	}
}

TEST(a_store_to_the_next_instruction_takes_effect)
{
	LOAD(0x88, 0x0d, 1, 0, 0, 0, /* mov %cl, 1(%rip) */
	     0xb8, 0, 0, 0, 0,	     /* mov $0, %eax */
	     SYSTEM_CALL);
	assert_int_equal(result_of((struct pt_regs){.cx = 7}), 7);
	assert_int_equal(la.instructions, 2);
	assert_int_equal(result_of((struct pt_regs){.cx = 9}), 9);
}

TEST(a_nop_that_is_patched_just_before_it_runs_is_not_skipped)
{
	LOAD(0x66, 0x89, 0x0d, 0, 0, 0, 0, /* mov %cx, 0(%rip) */
	     0x66, 0x90,		   /* nop, to become inc %eax */
	     SYSTEM_CALL);
	assert_int_equal(result_of((struct pt_regs){.cx = 0xc0ff}), 1);
}

TEST(a_loop_sees_each_change_to_its_own_code)
{
	LOAD(0x83, 0xc0, 0,			 /* add $0, %eax */
	     0x88, 0x0d, 0xf9, 0xff, 0xff, 0xff, /* mov %cl, to that immediate */
	     0xe2, 0xf5,			 /* loop back to the start */
	     SYSTEM_CALL);
	assert_int_equal(result_of((struct pt_regs){.cx = 4}), 4 + 3 + 2);
}

TEST(a_full_cache_starts_again)
{
	__u8 code[sizeof(program)];

	for (size_t i = 0; i < sizeof(code); i++)
		code[i] = i % 2 ? 0xe4 : 0x00; /* add %ah, %ah */
	memcpy(code + sizeof(code) - 2, (__u8[]){SYSTEM_CALL}, 2);
	load(0, code, sizeof(code));
	begin((struct pt_regs){.ax = 0x1ff, .ip = PROGRAM});
	lookahead_advance(&la, 4);
	la.builder.slot = CACHE_SIZE - 2 * LARGEST_BLOCK;
	lookahead_advance(&la, 7);
	assert_int_equal(la.registers[RAX].bits, 0x80ff);
	assert_int_equal(finish(), STOP_SYSTEM_CALL);
	assert_int_equal(la.instructions, sizeof(code) / 2 - 1);
	assert_int_equal(la.registers[RAX].bits, 0xff);
	assert_true(la.builder.slot < CACHE_SIZE / 2);
}

TEST(an_instruction_at_the_end_of_a_line_is_not_judged_by_half_its_bytes)
{
	const __u8 code[] = {0xc7, 0xc0, 3, 0, 0, 0, SYSTEM_CALL}; /* mov $3, %eax */
	const size_t lead = LONGEST_INSTRUCTION;

	for (size_t offset = LINE_SIZE - sizeof(code); offset < LINE_SIZE; offset++) {
		load(offset, code, sizeof(code));
		memset(program + offset - lead, 0x90, lead);
		/* This leaves bytes behind the line's that would select no instruction. */
		memset(la.memory.pool, 0xff, sizeof(la.memory.pool));
		assert_int_equal(result_of((struct pt_regs){.ip = PROGRAM + offset - lead}), 3);
	}
}

TEST(the_clock_advances_with_the_trace_and_is_never_made_up)
{
	LOAD(0x0f, 0x31, 0x89, 0xc1, /* rdtsc; mov %eax, %ecx */
	     0x0f, 0x31, 0x29, 0xc8, /* rdtsc; sub %ecx, %eax */
	     0x74, 0x00, SYSTEM_CALL);
	begin((struct pt_regs){0});
	assert_int_equal(finish(), STOP_UNKNOWN_CONDITION);
	begin((struct pt_regs){0});
	la.clock = known(1000);
	assert_int_equal(finish(), STOP_SYSTEM_CALL);
	assert_int_equal(la.registers[RAX].bits, 2);
}

static enum stop_reason branch_on_quotient(__u64 divisor, struct value mxcsr)
{
	LOAD(0xf2, 0x0f, 0x2a, 0xc0, 0xf2, 0x0f, 0x2a, 0xc9, /* cvtsi2sd %eax and %ecx */
	     0xf2, 0x0f, 0x5e, 0xc1, 0x66, 0x0f, 0x2e, 0xc1, /* divsd, ucomisd */
	     0x77, 0x00, SYSTEM_CALL);
	begin((struct pt_regs){.ax = 1, .cx = divisor});
	la.float_control = mxcsr;
	return finish();
}

TEST(a_rounded_result_is_known_only_in_the_default_mode)
{
	assert_int_equal(branch_on_quotient(4, unknown_value()), STOP_SYSTEM_CALL);
	assert_int_equal(branch_on_quotient(3, known(MXCSR_DEFAULT)), STOP_SYSTEM_CALL);
	assert_int_equal(branch_on_quotient(3, unknown_value()), STOP_UNKNOWN_CONDITION);
	assert_int_equal(branch_on_quotient(3, known(MXCSR_DEFAULT | MXCSR_ROUNDING)),
			 STOP_UNKNOWN_CONDITION);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_jump_to_an_impossible_address_ends_the_trace),
		cmocka_unit_test(new_code_ends_the_trace_when_the_pool_is_full),
		cmocka_unit_test(new_code_ends_the_trace_when_its_bucket_is_full),
		cmocka_unit_test(code_that_changes_between_traces_is_decoded_again),
		cmocka_unit_test(a_store_to_the_next_instruction_takes_effect),
		cmocka_unit_test(a_nop_that_is_patched_just_before_it_runs_is_not_skipped),
		cmocka_unit_test(a_loop_sees_each_change_to_its_own_code),
		cmocka_unit_test(a_full_cache_starts_again),
		cmocka_unit_test(
			an_instruction_at_the_end_of_a_line_is_not_judged_by_half_its_bytes),
		cmocka_unit_test(the_clock_advances_with_the_trace_and_is_never_made_up),
		cmocka_unit_test(a_rounded_result_is_known_only_in_the_default_mode),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
