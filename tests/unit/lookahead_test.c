/* Look-ahead jumps to code that it cannot fetch, and must not run other bytes in its place. */
#include <string.h>

#include "bpf/lookahead/lookahead.h"
#include "unit.h"

#define PROGRAM 0x400000ULL
#define ELSEWHERE 0x500080ULL
#define DATA 0x600000ULL
#define SAME_BUCKET_STRIDE ((__u64)POOL_SIZE * LINE_COUNT)

/* Loads from RCX addresses that are RDI apart, then jumps to RAX. */
static const __u8 program[] = {
	0x8b, 0x16,	  /* mov (%rsi), %edx */
	0x48, 0x01, 0xfe, /* add %rdi, %rsi */
	0xe2, 0xf9,	  /* loop back to the start */
	0xff, 0xe0,	  /* jmp *%rax */
};

/* Every other byte is part of a short jump, so that a wrong fetch leaves a record. */
static bool read_target(void *buffer, __u32 size, __u64 address)
{
	memset(buffer, 0xeb, size);
	if (address == PROGRAM)
		memcpy(buffer, program, sizeof(program));
	return true;
}

static void expect_end_at_jump(struct pt_regs regs, __u64 target_line, enum stop_reason reason)
{
	static struct lookahead la;

	regs.ip = PROGRAM;
	for (regs.ax = target_line; regs.ax < target_line + LINE_SIZE; regs.ax++) {
		lookahead_run(&la, &regs, 0, LOOKAHEAD_DEFAULT_INSTRUCTIONS);
		assert_int_equal(la.instructions, regs.cx * 3 + 1);
		assert_int_equal(la.record_count, regs.cx);
		assert_int_equal(la.records[la.record_count - 1].to, regs.ax);
		assert_int_equal(la.stop, reason);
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
	struct pt_regs regs = {.cx = LINE_COUNT - 1, .si = DATA, .di = LINE_SIZE};

	expect_end_at_jump(regs, ELSEWHERE, STOP_MEMORY_FULL);
}

TEST(new_code_ends_the_trace_when_its_bucket_is_full)
{
	struct pt_regs regs = {.cx = LONGEST_CHAIN + 1,
			       .si = ELSEWHERE + SAME_BUCKET_STRIDE,
			       .di = SAME_BUCKET_STRIDE};

	expect_end_at_jump(regs, ELSEWHERE, STOP_MEMORY_FULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_jump_to_an_impossible_address_ends_the_trace),
		cmocka_unit_test(new_code_ends_the_trace_when_the_pool_is_full),
		cmocka_unit_test(new_code_ends_the_trace_when_its_bucket_is_full),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
