/*
 * Compares the interpreter's floating point, as C and in the kernel, with this machine's own CPU.
 */
#include <bpf/bpf.h>
#include <glib.h>

#include "tests/bpf/float_cases.h"

#include "float_cases.skel.h"
#include "unit.h"

#define BATCHES 100

#define MXCSR_INVALID 0x1
#define MXCSR_DIVIDED_BY_ZERO 0x4
#define MXCSR_OVERFLOW 0x8
#define MXCSR_INEXACT 0x20
#define MXCSR_DEFAULT 0x1f80
#define MXCSR_ROUNDING(rounding) (MXCSR_DEFAULT | (rounding) << 13)
#define MXCSR_FLUSHING (MXCSR_DEFAULT | 0x8040)

/* platform.h declares it, but nothing here calls it. */
G_GNUC_UNUSED static bool read_target(void *buffer G_GNUC_UNUSED, __u32 size G_GNUC_UNUSED,
				      __u64 address G_GNUC_UNUSED)
{
	return false;
}

/* The operands are in xmm0 to xmm2, and `a` in rax too. The result is left in xmm0. */
#define RUN(code)                                                                                  \
	__asm__ volatile("movq %%rax, %%xmm0; movq %[b], %%xmm1; movq %[c], %%xmm2;"               \
			 "ldmxcsr %[mxcsr];" code "; stmxcsr %[mxcsr]; movq %%xmm0, %%rax"         \
			 : "+a"(result), [mxcsr] "+m"(*mxcsr)                                      \
			 : [b] "r"(test->b), [c] "r"(test->c)                                      \
			 : "xmm0", "xmm1", "xmm2", "cc")
#define EITHER(single, double)                                                                     \
	if (test->unit.size == 4)                                                                  \
		RUN(single);                                                                       \
	else                                                                                       \
		RUN(double);                                                                       \
	break
#define SIZED(name, operands) EITHER(name "ss " operands, name "sd " operands)
#define VARIANT(number, name, operands)                                                            \
	case number:                                                                               \
		SIZED(name, operands)

#define A_B "%%xmm1, %%xmm0"
#define KEEP_RAX "; movq %%rax, %%xmm0"
#define KEEP_FLAGS "; lahf; shr $8, %%eax; and $0x45, %%eax" KEEP_RAX

static __u64 cpu_variant(const struct float_case *test, __u32 *mxcsr)
{
	__u64 result = test->a;

#define OF(operation, variant) ((operation)*4 + (variant))
	switch (OF(test->operation, test->variant & 3)) {
		/* The 213 forms multiply their second operand by their first. */
#define FUSED "%%xmm2, %%xmm0, %%xmm1; movq %%xmm1, %%xmm0"
		VARIANT(OF(CASE_FUSED, 0), "vfmadd213", FUSED);
		VARIANT(OF(CASE_FUSED, 1), "vfmsub213", FUSED);
		VARIANT(OF(CASE_FUSED, 2), "vfnmadd213", FUSED);
		VARIANT(OF(CASE_FUSED, 3), "vfnmsub213", FUSED);
		VARIANT(OF(CASE_TO_WHOLE, 0), "round", "$0, %%xmm0, %%xmm0");
		VARIANT(OF(CASE_TO_WHOLE, 1), "round", "$1, %%xmm0, %%xmm0");
		VARIANT(OF(CASE_TO_WHOLE, 2), "round", "$2, %%xmm0, %%xmm0");
		VARIANT(OF(CASE_TO_WHOLE, 3), "round", "$3, %%xmm0, %%xmm0");
		VARIANT(OF(CASE_FROM_INTEGER, 0), "cvtsi2", "%%eax, %%xmm0");
		VARIANT(OF(CASE_FROM_INTEGER, 1), "cvtsi2", "%%rax, %%xmm0");
		VARIANT(OF(CASE_COMPARE_FLAGS, 0), "ucomi", A_B KEEP_FLAGS);
		VARIANT(OF(CASE_COMPARE_FLAGS, 1), "comi", A_B KEEP_FLAGS);
#define TO_INTEGER(variant, name, register)                                                        \
	case OF(CASE_TO_INTEGER, variant):                                                         \
		EITHER(name "ss2si %%xmm0, %%" register KEEP_RAX,                                  \
		       name "sd2si %%xmm0, %%" register KEEP_RAX)
		TO_INTEGER(0, "cvt", "eax");
		TO_INTEGER(1, "cvt", "rax");
		TO_INTEGER(2, "cvtt", "eax");
		TO_INTEGER(3, "cvtt", "rax");
	default:
		fail_msg("no instruction for operation %u", test->operation);
	}
	return result;
}

static __u64 cpu_test(const struct float_case *test, __u32 *mxcsr)
{
	__u64 result = test->a;

#define PREDICATE(number) VARIANT(number, "vcmp", "$" #number ", " A_B ", %%xmm0")
#define FOUR_PREDICATES(first)                                                                     \
	PREDICATE(first);                                                                          \
	PREDICATE((first) + 1);                                                                    \
	PREDICATE((first) + 2);                                                                    \
	PREDICATE((first) + 3)
	switch (test->variant) {
		FOUR_PREDICATES(0);
		FOUR_PREDICATES(4);
		FOUR_PREDICATES(8);
		FOUR_PREDICATES(12);
		FOUR_PREDICATES(16);
		FOUR_PREDICATES(20);
		FOUR_PREDICATES(24);
		FOUR_PREDICATES(28);
	}
	return result;
}

static __u32 result_size(const struct float_case *test)
{
	if (test->operation == CASE_TO_INTEGER)
		return 8;
	return test->operation == CASE_TO_OTHER_SIZE ? 12 - test->unit.size : test->unit.size;
}

struct outcome {
	__u64 result;
	__u32 mxcsr;
};

static struct outcome on_cpu(const struct float_case *test, __u32 control)
{
	__u32 *mxcsr = &control;
	__u64 result = test->a;

	switch (test->operation) {
		VARIANT(CASE_ADD, "add", A_B);
		VARIANT(CASE_SUBTRACT, "sub", A_B);
		VARIANT(CASE_MULTIPLY, "mul", A_B);
		VARIANT(CASE_DIVIDE, "div", A_B);
		VARIANT(CASE_SQUARE_ROOT, "sqrt", "%%xmm0, %%xmm0");
		VARIANT(CASE_MINIMUM, "min", A_B);
		VARIANT(CASE_MAXIMUM, "max", A_B);
	case CASE_TO_OTHER_SIZE:
		EITHER("cvtss2sd %%xmm0, %%xmm0", "cvtsd2ss %%xmm0, %%xmm0");
	case CASE_TEST:
		result = cpu_test(test, mxcsr);
		break;
	default:
		result = cpu_variant(test, mxcsr);
	}
	__builtin_ia32_ldmxcsr(MXCSR_DEFAULT);
	return (struct outcome){result & size_mask(result_size(test)), control};
}

static __u64 random_word(GRand *random)
{
	__u64 high = g_rand_int(random);

	return high << 32 | g_rand_int(random);
}

/* Long runs of ones and zeros are what carries, ties and cancellation need. */
static __u64 random_pattern(GRand *random)
{
	__u64 word = 0;

	if (g_rand_int_range(random, 0, 4) == 0)
		return random_word(random);
	for (int runs = g_rand_int_range(random, 0, 4); runs > 0; runs--)
		word ^= low_bits(g_rand_int_range(random, 0, 65));
	return word;
}

static __u64 random_float(GRand *random, __u32 size)
{
	int fraction_bits = size == 4 ? 23 : 52, top = size == 4 ? 0xff : 0x7ff, one = top / 2;
	/* Where numbers, products, integers and singles reach their limits. */
	const int edges[] = {
		0,	  top,	    one,       one / 2,	  one + one / 2, one + fraction_bits,
		one + 31, one + 63, one - 126, one - 149, one + 127};
	int exponent = edges[g_rand_int_range(random, 0, G_N_ELEMENTS(edges))];
	int spread = (int[]){0, 2, 2, 60, top}[g_rand_int_range(random, 0, 5)];

	exponent += g_rand_int_range(random, -spread, spread + 1);

	/* The sign is random, and so is the half of a single's word that must be ignored. */
	__u64 above = random_word(random) << (size * 8 - 1);
	return above | (__u64)CLAMP(exponent, 0, top) << fraction_bits |
	       (random_pattern(random) & low_bits(fraction_bits));
}

static struct float_case random_case(GRand *random)
{
	struct float_case test = {.operation = g_rand_int_range(random, 0, CASE_OPERATIONS)};
	__u32 size = test.unit.size = g_rand_boolean(random) ? 4 : 8;
	bool has_two = test.operation == CASE_FROM_INTEGER || test.operation == CASE_COMPARE_FLAGS;

	test.variant = g_rand_int_range(random, 0, has_two ? 2 : 32);
	test.a = random_float(random, size);
	test.b = random_float(random, size);
	test.c = random_float(random, size);
	if (test.operation == CASE_FROM_INTEGER)
		test.a = random_pattern(random);
	if (g_rand_int_range(random, 0, 3) > 0)
		return test;

	/* Operands that cancel or divide exactly, or very nearly. */
	struct float_case product = test;
	__u64 nudge = g_rand_int_range(random, -1, 2);

	product.operation = CASE_MULTIPLY;
	if (test.operation == CASE_SQUARE_ROOT)
		product.b = test.a;
	__u64 near_product = on_cpu(&product, MXCSR_DEFAULT).result + nudge;

	if (test.operation == CASE_FUSED)
		test.c = near_product;
	else if (test.operation == CASE_DIVIDE || test.operation == CASE_SQUARE_ROOT)
		test.a = near_product;
	else
		test.b = (test.a + nudge) ^ (__u64)g_rand_boolean(random) << (size * 8 - 1);
	return test;
}

static bool is_below_normal(__u64 bits, __u32 size, bool or_zero)
{
	__u64 magnitude = bits & low_bits(size * 8 - 1);

	return magnitude >> (size == 4 ? 23 : 52) == 0 && (magnitude || or_zero);
}

static bool meets_subnormal(const struct float_case *test)
{
	__u32 operation = test->operation, size = test->unit.size;
	bool has_b = operation != CASE_SQUARE_ROOT &&
		     (operation < CASE_TO_WHOLE || operation > CASE_TO_INTEGER);

	if (operation == CASE_FROM_INTEGER)
		return false;
	if (is_below_normal(test->a, size, false) ||
	    (has_b && is_below_normal(test->b, size, false)) ||
	    (operation == CASE_FUSED && is_below_normal(test->c, size, false)))
		return true;
	if (operation > CASE_FUSED && operation != CASE_TO_OTHER_SIZE)
		return false;

	/* Truncation never lifts a result into the normal range. */
	struct outcome cut = on_cpu(test, MXCSR_ROUNDING(FLOAT_TOWARD_ZERO));
	return is_below_normal(cut.result, result_size(test), cut.mxcsr & MXCSR_INEXACT);
}

static __u32 expected_events(const struct float_case *test, struct outcome cpu)
{
	__u32 events = (cpu.mxcsr & MXCSR_INVALID ? FLOAT_INVALID : 0) |
		       (cpu.mxcsr & MXCSR_DIVIDED_BY_ZERO ? FLOAT_DIVIDED_BY_ZERO : 0) |
		       (cpu.mxcsr & MXCSR_OVERFLOW ? FLOAT_OVERFLOW : 0) |
		       (meets_subnormal(test) ? FLOAT_SUBNORMAL : 0);
	struct float_case rounded = *test;

	/* The CPU does not say whether it rounded an integer that then did not fit. */
	if (test->operation == CASE_TO_INTEGER)
		rounded.operation = CASE_TO_WHOLE;
	if (on_cpu(&rounded, MXCSR_DEFAULT).mxcsr & MXCSR_INEXACT)
		return events | FLOAT_INEXACT;
	if (on_cpu(test, MXCSR_ROUNDING(FLOAT_DOWN)).result != cpu.result)
		return events | FLOAT_CANCELLED;
	return events;
}

static void check(const struct float_case *test)
{
	struct outcome cpu = on_cpu(test, MXCSR_DEFAULT);
	__u32 events = expected_events(test, cpu);

	if (test->result != cpu.result || test->unit.events != events)
		fail_msg(
			"operation %u.%u of size %u on %llx, %llx, %llx gives %llx with events %x, "
			"not %llx with %x",
			test->operation, test->variant, test->unit.size, test->a, test->b, test->c,
			test->result, test->unit.events, cpu.result, events);

	/* What the interpreter relies on when it does not know the control register. */
	if (!(events & FLOAT_SUBNORMAL))
		assert_int_equal(on_cpu(test, MXCSR_FLUSHING).result, cpu.result);
	if (!(events & (FLOAT_INEXACT | FLOAT_CANCELLED)))
		assert_int_equal(on_cpu(test, MXCSR_ROUNDING(FLOAT_UP)).result, cpu.result);
}

static void require(bool condition, const char *what)
{
	if (condition)
		return;
	if (g_getenv("CI"))
		fail_msg("needs %s", what);
	print_message("needs %s\n", what);
	skip();
}

static void compare_with_cpu(struct float_case *cases, int program, guint32 seed)
{
	require(__builtin_cpu_supports("fma"), "a CPU with FMA");

	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	LIBBPF_OPTS(bpf_test_run_opts, options);
	__u32 seen = 0;

	for (int batch = 0; batch < BATCHES; batch++) {
		for (int i = 0; i < CASES_PER_BATCH; i++)
			cases[i] = random_case(random);
		if (program >= 0)
			assert_int_equal(bpf_prog_test_run_opts(program, &options), 0);
		for (int i = 0; i < CASES_PER_BATCH; i++) {
			if (program < 0)
				cases[i].result = run_case(&cases[i]);
			check(&cases[i]);
			seen |= cases[i].unit.events;
		}
	}
	assert_int_equal(seen, FLOAT_OVERFLOW * 2 - 1);
}

TEST(the_c_build_agrees_with_the_cpu)
{
	static struct float_case cases[CASES_PER_BATCH];

	compare_with_cpu(cases, -1, 1);
}

TEST(the_bpf_build_agrees_with_the_cpu)
{
	require(geteuid() == 0, "root");

	struct float_cases_bpf *bpf = float_cases_bpf__open_and_load();
	if (!bpf) {
		fail_msg("the kernel refuses the program");
		return;
	}
	compare_with_cpu(bpf->bss->cases, bpf_program__fd(bpf->progs.run_batch), 2);
	float_cases_bpf__destroy(bpf);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_c_build_agrees_with_the_cpu),
		cmocka_unit_test(the_bpf_build_agrees_with_the_cpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
