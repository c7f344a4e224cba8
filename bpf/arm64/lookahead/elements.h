/*
 * What the vector and floating-point instructions do to one element. The operands are in la->left
 * and la->right, and la->result holds the destination's old element, or an addend, until the result
 * replaces it. la->plan says the rest.
 */
#pragma once

#include "atomics.h"
#include "float_rules.h"
#include "integers.h"

enum element_operation {
	ELEMENT_UNMODELLED,

	/* These eight are in the order of their encoding. */
	ELEMENT_AND,
	ELEMENT_BIC,
	ELEMENT_ORR,
	ELEMENT_ORN,
	ELEMENT_EOR,
	ELEMENT_BSL,
	ELEMENT_BIT,
	ELEMENT_BIF,
	ELEMENT_NOT,
	ELEMENT_SHIFT, /* Left by a signed count, so right by a negative one. */
	ELEMENT_SHIFT_AND_INSERT,

	/* From here on, one unknown bit of an operand makes the whole result unknown. */
	ELEMENT_ADD,
	ELEMENT_SUBTRACT,
	ELEMENT_MULTIPLY,
	ELEMENT_EQUAL, /* neon_bytes.h has a faster way for this one and the next five. */
	ELEMENT_TEST,
	ELEMENT_GREATER,
	ELEMENT_GREATER_OR_EQUAL,
	ELEMENT_MAXIMUM,
	ELEMENT_MINIMUM,
	ELEMENT_DISTANCE,
	ELEMENT_ADD_HIGH_HALF,
	ELEMENT_SUBTRACT_HIGH_HALF,
	ELEMENT_COUNT_ONES,
	ELEMENT_LEADING_ZEROS,

	ELEMENT_FIRST_FLOAT,
	/* These nine are in the order of the scalar instructions' encoding. */
	ELEMENT_FMUL = ELEMENT_FIRST_FLOAT,
	ELEMENT_FDIV,
	ELEMENT_FADD,
	ELEMENT_FSUB,
	ELEMENT_FMAX,
	ELEMENT_FMIN,
	ELEMENT_FMAXNM,
	ELEMENT_FMINNM,
	ELEMENT_FNMUL,
	ELEMENT_FABD,
	ELEMENT_FMLA,
	ELEMENT_FMLS,
	ELEMENT_FCMEQ,
	ELEMENT_FCMGE,
	ELEMENT_FCMGT,
	ELEMENT_FCMP, /* It gives NZCV. */
	ELEMENT_FABS,
	ELEMENT_FNEG,
	ELEMENT_FSQRT,
	ELEMENT_FRINT,
	ELEMENT_FCVT,
	ELEMENT_TO_INTEGER,
	ELEMENT_FROM_INTEGER,
};

enum element_trait {
	IS_SIGNED = 1 << 0,
	SWAPS_OPERANDS = 1 << 1,
	ADDS_TO_DESTINATION = 1 << 2,
	SUBTRACTS_FROM_DESTINATION = 1 << 3,
	SHIFTS_RIGHT = 1 << 4,
};

INLINE struct value value_blend(struct value mask, struct value chosen, struct value other)
{
	return value_or(value_and(mask, chosen), value_and(value_not(mask), other));
}

/* `count` is a signed byte, and may exceed the element's width either way. */
ROUTINE __u64 shift_element(__u64 bits, __u64 count, __u64 is_signed)
{
	__u64 distance = -count & 0xff, sign = (__s64)bits >> 63 & -is_signed;

	if (!(count & 0x80))
		return count & 0x40 ? 0 : bits << count % 64;
	return distance >= 64 ? sign : (bits ^ sign) >> distance ^ sign;
}

INLINE struct value shifted_element(const struct lookahead *la)
{
	__u64 count = la->right.bits, is_signed = la->plan.traits & IS_SIGNED;

	return (struct value){shift_element(la->left.bits, count, is_signed),
			      shift_element(la->left.unknown, count, is_signed) |
				      smear(la->right.unknown & 0xff)};
}

INLINE struct value bitwise_element(const struct lookahead *la)
{
	struct value a = la->left, b = la->right, old = la->result;

	switch (la->plan.operation) {
	case ELEMENT_AND:
		return value_and(a, b);
	case ELEMENT_BIC:
		return value_and(a, value_not(b));
	case ELEMENT_ORR:
		return value_or(a, b);
	case ELEMENT_ORN:
		return value_or(a, value_not(b));
	case ELEMENT_EOR:
		return value_xor(a, b);
	case ELEMENT_BSL:
		return value_blend(old, a, b);
	case ELEMENT_BIT:
		return value_blend(b, a, old);
	case ELEMENT_BIF:
		return value_blend(b, old, a);
	case ELEMENT_NOT:
		return value_not(a);
	case ELEMENT_SHIFT:
		return shifted_element(la);
	default:
		break;
	}

	__u64 inserted = shift_element(size_mask(la->plan.a.size), b.bits, false);

	return value_blend(known(inserted), shifted_element(la), old);
}

INLINE __u64 arithmetic_element(const struct element_plan *plan, __u64 a, __u64 b)
{
	__u64 less = is_less(a, b, plan->traits & IS_SIGNED), differs = is_nonzero(a ^ b);

	switch (plan->operation) {
	case ELEMENT_ADD:
		return a + b;
	case ELEMENT_SUBTRACT:
		return a - b;
	case ELEMENT_MULTIPLY:
		return a * b;
	case ELEMENT_EQUAL:
		return differs - 1;
	case ELEMENT_TEST:
		return smear(a & b);
	case ELEMENT_GREATER:
		return less - differs;
	case ELEMENT_GREATER_OR_EQUAL:
		return less - 1;
	case ELEMENT_MAXIMUM:
		return blend(-less, b, a);
	case ELEMENT_MINIMUM:
		return blend(-less, a, b);
	case ELEMENT_DISTANCE:
		return negate_if(a - b, less);
	case ELEMENT_ADD_HIGH_HALF:
		return (a + b) >> 8 * plan->result.size % 64;
	case ELEMENT_SUBTRACT_HIGH_HALF:
		return (a - b) >> 8 * plan->result.size % 64;
	case ELEMENT_COUNT_ONES:
		return count_ones(a);
	default:
		return leading_zeros(known(a), plan->a.size).bits;
	}
}

ROUTINE int compute_integer_element(struct lookahead *la)
{
	if (!la)
		return 0;
	struct value value;

	if (la->plan.operation < ELEMENT_ADD)
		value = bitwise_element(la);
	else
		value = computed(arithmetic_element(&la->plan, la->left.bits, la->right.bits),
				 la->left.unknown | la->right.unknown);
	IN_ORDER();
	if (la->plan.traits & ADDS_TO_DESTINATION)
		value = value_add(la->result, value);
	else if (la->plan.traits & SUBTRACTS_FROM_DESTINATION)
		value = value_subtract(la->result, value);
	la->result = value;
	return 0;
}

/* What does not fit gives the nearest integer that does. */
INLINE __u64 float_to_integer_element(struct lookahead *la, __u64 a)
{
	__u64 magnitude = arm_float_to_magnitude(&la->float_unit, a, la->plan.fraction_bits,
						 la->plan.rounding);
	__u64 negative = sign_of(a, la->plan.a.size), largest = size_mask(la->plan.result.size);

	largest = la->plan.traits & IS_SIGNED ? largest / 2 + negative : largest & (negative - 1);
	if (magnitude > largest) {
		la->float_unit.events |= FLOAT_INVALID;
		magnitude = largest;
	}
	return negate_if(magnitude, negative);
}

INLINE __u64 float_from_integer_element(struct lookahead *la, __u64 a)
{
	__u64 negative = a >> 63 & la->plan.traits & IS_SIGNED;

	la->float_unit.size = la->plan.result.size;
	return float_pack(&la->float_unit, negative, negate_if(a, negative), 0,
			  -(__s64)la->plan.fraction_bits);
}

/* Taking every comparison for a signalling one only matters where traps are enabled. */
INLINE __u64 compare_float_elements(struct lookahead *la, __u64 a, __u64 b)
{
	__u64 order = float_compare(&la->float_unit, a, b, true);

	switch (FRESH(la->plan.operation)) {
	case ELEMENT_FCMEQ:
		return smear(order & FLOAT_EQUAL);
	case ELEMENT_FCMGE:
		return smear(order & (FLOAT_EQUAL | FLOAT_GREATER));
	case ELEMENT_FCMGT:
		return smear(order & FLOAT_GREATER);
	default:
		/* A hexadecimal digit of NZCV for each enum float_order. */
		return 0x300020680ULL >> 4 * order % 64 & 15;
	}
}

/* The four basic operations, and the two that change their result's sign, even a NaN's. */
INLINE __u64 basic_float_element(struct lookahead *la, __u64 a, __u64 b)
{
	struct float_unit *unit = &la->float_unit;
	__u64 operation = FRESH(la->plan.operation), result;

	if (operation == ELEMENT_FDIV)
		result = float_divide(unit, a, b);
	else if (operation == ELEMENT_FADD)
		result = float_add(unit, a, b);
	else if (operation == ELEMENT_FSUB || operation == ELEMENT_FABD)
		result = float_subtract(unit, a, b);
	else
		result = float_multiply(unit, a, b);
	result = arm_float_result(unit->size, result, a, b, 0);

	__u64 sign_bit = float_format(unit->size).sign_bit;

	operation = FRESH(la->plan.operation);
	return (result ^ sign_bit * is_equal(operation, ELEMENT_FNMUL)) &
	       ~(sign_bit * is_equal(operation, ELEMENT_FABD));
}

INLINE __u64 float_element(struct lookahead *la, __u64 a, __u64 b)
{
	struct float_unit *unit = &la->float_unit;
	__u64 operation = la->plan.operation, sign_bit = float_format(unit->size).sign_bit;

	switch (operation) {
	case ELEMENT_FMAX ... ELEMENT_FMINNM:
		operation -= ELEMENT_FMAX;
		return arm_float_extreme(unit, a, b, operation % 2 ? FLOAT_LESS : FLOAT_GREATER,
					 operation / 2);
	case ELEMENT_FMLA ... ELEMENT_FMLS:
		la->left.unknown |= la->result.unknown;
		return arm_float_fused(unit, a ^ sign_bit * (operation - ELEMENT_FMLA), b,
				       la->result.bits);
	case ELEMENT_FCMEQ ... ELEMENT_FCMP:
		return compare_float_elements(la, a, b);
	case ELEMENT_FABS:
		return a & ~sign_bit;
	case ELEMENT_FNEG:
		return a ^ sign_bit;
	case ELEMENT_FSQRT:
		return arm_float_result(unit->size, float_square_root(unit, a), a, 0, 0);
	case ELEMENT_FRINT:
		return arm_float_to_integral(unit, a, la->plan.rounding);
	case ELEMENT_FCVT:
		return arm_float_to_other_size(unit, a);
	case ELEMENT_TO_INTEGER:
		return float_to_integer_element(la, a);
	case ELEMENT_FROM_INTEGER:
		return float_from_integer_element(la, a);
	default:
		return basic_float_element(la, a, b);
	}
}

/* The result is known only if the fields of FPCR that could change it have their defaults. */
ROUTINE int compute_float_element(struct lookahead *la)
{
	if (!la)
		return 0;
	la->float_unit = (struct float_unit){.size = la->plan.a.size};
	la->result.bits = float_element(la, la->left.bits, la->right.bits);
	IN_ORDER();

	__u64 fields = fpcr_fields_that_matter(
		la->float_unit.events,
		float_is_nan(float_format(la->plan.result.size), la->result.bits));

	la->result.unknown = smear(la->left.unknown | la->right.unknown |
				   (fields & (la->float_control.bits | la->float_control.unknown)));
	return 0;
}
