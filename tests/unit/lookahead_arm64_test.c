/* Look-ahead on small A64 programs, for what a comparison with an emulator cannot show. */
#include <string.h>

#include "unit.h"

static int hidden_byte(uint64_t address);
static void see_store(uint64_t site, uint64_t address, uint64_t before, uint64_t after);

#define LOOKAHEAD_HIDDEN_BYTE(la, address) hidden_byte(address)
#define LOOKAHEAD_ON_STORE(la, site, address, size, before, after)                                 \
	see_store(site, address, before, after)
#define LOOKAHEAD_ON_ACCESS(la, address, size, is_store) ((void)(is_store), last_access = (address))

static uint64_t last_access;

#include "bpf/lookahead/lookahead.h"

#define PROGRAM 0xffff00400000ULL
#define DATA 0x600000ULL
#define TAG (0x5aULL << 56)
#define SIGNATURE (0x35ULL << 48)
#define COUNT 5000

#define SVC 0xd4000001
#define NOP 0xd503201f
#define ISB 0xd5033fdf
#define LDXR_X0_FROM_X1 0xc85f7c20
#define STXR_X0_TO_X1 0xc8027c20
#define INCREMENT_X0 0x91000400
#define MOVE_TO_X0(number) (0xd2800000 | (number) << 5)

static struct lookahead la;
static __u32 program[LINE_SIZE / INSTRUCTION_SIZE];
static int known_hidden_bytes;
static struct {
	uint64_t site, address, before, after;
} last_store;

#define LOAD(...)                                                                                  \
	memcpy(program, (const __u32[]){__VA_ARGS__}, sizeof((const __u32[]){__VA_ARGS__}))

/* Every word of data is COUNT. */
static bool read_target(void *buffer, __u32 size, __u64 address)
{
	for (__u32 i = 0; i < size / 8; i++)
		((unaligned_u64 *)buffer)[i] = COUNT;
	if (address == PROGRAM)
		memcpy(buffer, program, size);
	return address == PROGRAM || address == DATA;
}

static int hidden_byte(uint64_t address)
{
	uint64_t index = address - PROGRAM - INSTRUCTION_SIZE;

	return index < (uint64_t)known_hidden_bytes ? (__u8)(MOVE_TO_X0(0x1234) >> 8 * index) : -1;
}

static void see_store(uint64_t site, uint64_t address, uint64_t before, uint64_t after)
{
	last_store = (__typeof__(last_store)){site, address, before, after};
}

static void begin(struct pt_regs regs)
{
	regs.pc = regs.pc ?: PROGRAM;
	memset(&last_store, 0, sizeof(last_store));
	lookahead_begin(&la, &regs, 0);
}

static enum stop_reason finish(void)
{
	lookahead_advance(&la, LOOKAHEAD_DEFAULT_INSTRUCTIONS);
	lookahead_finish(&la);
	return la.stop;
}

static enum stop_reason run(struct pt_regs regs)
{
	begin(regs);
	return finish();
}

static __u64 known_register(int number)
{
	assert_int_equal(la.registers[number].unknown, 0);
	return la.registers[number].bits;
}

TEST(a_probe_is_seen_through_once_all_of_its_bytes_are_known)
{
	LOAD(NOP, UPROBE_BREAKPOINT, SVC);
	for (known_hidden_bytes = 0; known_hidden_bytes < INSTRUCTION_SIZE; known_hidden_bytes++) {
		assert_int_equal(run((struct pt_regs){0}), STOP_BREAKPOINT);
		assert_int_equal(la.instructions, 1);
	}
	assert_int_equal(run((struct pt_regs){0}), STOP_SYSTEM_CALL);
	assert_int_equal(known_register(0), 0x1234);

	/* A debugger's breakpoint may have taken the place of a probe. */
	LOAD(NOP, 0xd4200000 /* brk #0 */);
	assert_int_equal(run((struct pt_regs){0}), STOP_BREAKPOINT);
}

TEST(a_thread_that_is_stepped_or_runs_other_code_is_not_traced)
{
	LOAD(NOP, NOP, SVC);
	assert_int_equal(run((struct pt_regs){.pstate = PSTATE_SINGLE_STEP}), STOP_BREAKPOINT);
	assert_int_equal(run((struct pt_regs){.pstate = PSTATE_32_BIT}), STOP_UNMODELLED);
	assert_int_equal(run((struct pt_regs){.pc = PROGRAM + 2}), STOP_FAULT);
	assert_int_equal(la.record_count, 0);
}

static void expect_counting_at(__u64 site)
{
	assert_int_equal(run((struct pt_regs){.regs = {1, DATA | TAG}}), STOP_SYSTEM_CALL);
	assert_int_equal(last_access, DATA);
	assert_int_equal(last_store.site, site);
	assert_int_equal(last_store.address, DATA);
	assert_int_equal(last_store.before, COUNT);
	assert_int_equal(last_store.after, COUNT + 1);
}

TEST(the_hooks_see_each_way_to_count_without_the_tag)
{
	LOAD(0xf9400020 /* ldr x0, [x1] */, INCREMENT_X0, 0xf9000020 /* str x0, [x1] */, SVC);
	expect_counting_at(PROGRAM + 8);
	LOAD(LDXR_X0_FROM_X1, INCREMENT_X0, STXR_X0_TO_X1, SVC);
	expect_counting_at(PROGRAM + 8);
	LOAD(NOP, 0xf820003f /* stadd x0, [x1] */, SVC);
	expect_counting_at(PROGRAM + 4);
}

TEST(an_exclusive_store_is_known_only_after_its_own_load)
{
	const struct pt_regs regs = {.regs = {1, DATA}};

	LOAD(LDXR_X0_FROM_X1, SVC);
	assert_int_equal(run(regs), STOP_SYSTEM_CALL);
	LOAD(STXR_X0_TO_X1, SVC);
	assert_int_equal(run(regs), STOP_UNKNOWN_CONDITION);
	LOAD(LDXR_X0_FROM_X1, 0xd5033f5f /* clrex */, STXR_X0_TO_X1, SVC);
	assert_int_equal(run(regs), STOP_UNKNOWN_CONDITION);
	LOAD(LDXR_X0_FROM_X1, STXR_X0_TO_X1, STXR_X0_TO_X1, SVC);
	assert_int_equal(run(regs), STOP_UNKNOWN_CONDITION);
	assert_int_equal(la.instructions, 2);
}

TEST(both_halves_of_a_store_to_code_take_effect_after_a_barrier)
{
	LOAD(0x29020c22 /* stp w2, w3, [x1, #16] */, NOP, NOP, ISB, NOP, NOP, SVC);
	assert_int_equal(run((struct pt_regs){.regs = {0, PROGRAM, MOVE_TO_X0(7), INCREMENT_X0}}),
			 STOP_SYSTEM_CALL);
	assert_int_equal(known_register(0), 8);
}

TEST(a_return_address_that_was_signed_before_the_trace_is_stripped)
{
	const struct pt_regs regs = {.regs[LINK_REGISTER] = (PROGRAM + 12) | SIGNATURE};

	LOAD(0xd50323bf /* autiasp */, 0xd65f03c0 /* ret */, 0, SVC);
	assert_int_equal(run(regs), STOP_SYSTEM_CALL);
	LOAD(0xd65f0bff /* retaa */);
	assert_int_equal(run(regs), STOP_SYSTEM_CALL);
	assert_int_equal(la.records[0].to, PROGRAM + 12);
	assert_int_equal(la.records[0].kind, BRANCH_RETURN);
}

TEST(the_clock_advances_at_its_own_frequency)
{
	/* mrs x0, cntvctss_el0; cmp x0, x1; b.lo back to the start */
	LOAD(0xd53be0c0, 0xeb01001f, 0x54ffffc3, SVC);
	assert_int_equal(run((struct pt_regs){0}), STOP_UNKNOWN_CONDITION);
	begin((struct pt_regs){.regs[1] = COUNT + 25});
	la.clock = known(COUNT);
	la.clock_frequency = known(25000000);
	assert_int_equal(finish(), STOP_SYSTEM_CALL);
	assert_in_range(la.instructions, 1000, 1005);
}

TEST(what_the_caller_has_not_told_is_not_guessed)
{
	LOAD(0x0420e3e0 /* cntb x0 */, SVC);
	assert_int_equal(run((struct pt_regs){0}), STOP_UNMODELLED);
	LOAD(0xd50b7421 /* dc zva, x1 */);
	assert_int_equal(run((struct pt_regs){.regs[1] = DATA}), STOP_UNMODELLED);

	/* Vectors of more than 512 bits can be counted, but not used. */
	LOAD(0x0420e3e0, 0x25211fe0 /* whilelo p0.b, xzr, x1 */, SVC);
	begin((struct pt_regs){0});
	la.vector_length = 2 * VECTOR_SIZE;
	assert_int_equal(finish(), STOP_UNMODELLED);
	assert_int_equal(known_register(0), 2 * VECTOR_SIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_probe_is_seen_through_once_all_of_its_bytes_are_known),
		cmocka_unit_test(a_thread_that_is_stepped_or_runs_other_code_is_not_traced),
		cmocka_unit_test(the_hooks_see_each_way_to_count_without_the_tag),
		cmocka_unit_test(an_exclusive_store_is_known_only_after_its_own_load),
		cmocka_unit_test(both_halves_of_a_store_to_code_take_effect_after_a_barrier),
		cmocka_unit_test(a_return_address_that_was_signed_before_the_trace_is_stripped),
		cmocka_unit_test(the_clock_advances_at_its_own_frequency),
		cmocka_unit_test(what_the_caller_has_not_told_is_not_guessed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
