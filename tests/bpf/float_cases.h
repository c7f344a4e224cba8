/* One floating-point operation as data, for the C and the BPF build to run alike. */
#pragma once

#include "bpf/x86/lookahead/float_rules.h"

#define CASES_PER_BATCH 4096

enum case_operation {
	CASE_ADD,
	CASE_SUBTRACT,
	CASE_MULTIPLY,
	CASE_DIVIDE,
	CASE_SQUARE_ROOT,
	CASE_FUSED,
	CASE_MINIMUM,
	CASE_MAXIMUM,
	CASE_TO_WHOLE,
	CASE_TO_OTHER_SIZE,
	CASE_FROM_INTEGER,
	CASE_TO_INTEGER,
	CASE_COMPARE_FLAGS,
	CASE_TEST,
	CASE_OPERATIONS,
};

struct float_case {
	__u32 operation;
	__u32 variant; /* Five bits, which each operation reads in its own way. */
	__u64 a, b, c;
	struct float_unit unit;
	__u64 result;
};

INLINE __u64 run_case(struct float_case *test)
{
	struct float_unit *unit = &test->unit;
	__u64 a = test->a, b = test->b, variant = test->variant;

	switch (test->operation) {
	case CASE_ADD:
		return x86_float_add(unit, a, b);
	case CASE_SUBTRACT:
		return x86_float_subtract(unit, a, b);
	case CASE_MULTIPLY:
		return x86_float_multiply(unit, a, b);
	case CASE_DIVIDE:
		return x86_float_divide(unit, a, b);
	case CASE_SQUARE_ROOT:
		return x86_float_square_root(unit, a);
	case CASE_FUSED:
		return x86_float_fused(unit, a, b, test->c, variant * 2);
	case CASE_MINIMUM:
		return x86_float_minimum(unit, a, b);
	case CASE_MAXIMUM:
		return x86_float_maximum(unit, a, b);
	case CASE_TO_WHOLE:
		return x86_float_to_integral(unit, a, variant & 3);
	case CASE_TO_OTHER_SIZE:
		return x86_float_to_other_size(unit, a);
	case CASE_FROM_INTEGER:
		return float_from_integer(unit, sign_extend(a, variant & 1 ? 8 : 4));
	case CASE_TO_INTEGER:
		return x86_float_to_integer(unit, a, variant & 1 ? 8 : 4,
					    variant & 2 ? FLOAT_TOWARD_ZERO
							: FLOAT_TO_NEAREST_EVEN);
	case CASE_COMPARE_FLAGS:
		return x86_float_compare_flags(unit, a, b, variant & 1);
	default:
		return x86_float_test(unit, a, b, variant);
	}
}
