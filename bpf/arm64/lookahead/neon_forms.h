/* The NEON instructions that work an element at a time, by their class and opcode. */
#pragma once

#include "elements.h"

/* As Arm's manual groups the encodings. Most classes have scalar forms too. */
enum neon_class {
	THREE_SAME,
	THREE_DIFFERENT,
	TWO_REGISTERS, /* The second operand is zero. */
	ACROSS_LANES,
	SHIFT_BY_IMMEDIATE,
	BY_ELEMENT,
	NEON_CLASS_COUNT
};

/* How the elements of the operands lead to those of the result. */
enum neon_shape {
	SHAPE_SAME,
	SHAPE_PAIRS,	  /* Neighbours, of the first register and then of the second. */
	SHAPE_LONG_PAIRS, /* Neighbours of one register, giving results of twice the size. */
	SHAPE_LONG,	  /* Half of each register, giving results of twice the size. */
	SHAPE_WIDE,	  /* The same, but the first operand already has twice the size. */
	SHAPE_NARROW,	  /* Operands of twice the size, giving half of a register. */
	SHAPE_ALL,	  /* All elements of one register, giving one. */
	SHAPE_ALL_LONG,
};

struct neon_form {
	__u8 operation; /* enum element_operation */
	__u8 shape;
	__u8 traits; /* enum element_trait */
	__u8 rounding;
};

/* `u` is bit 29 and `high` is bit 23, which extends the opcode of floating-point instructions. */
#define NEON_INDEX(class, u, high, opcode) ((class) << 7 | (u) << 6 | (high) << 5 | (opcode))

/* clang-format off */

#define ROW(class, u, high, opcode, operation, shape, traits, rounding) \
	[NEON_INDEX(class, u, high, opcode)] = {ELEMENT_##operation, SHAPE_##shape, traits, rounding}
#define FLOAT(class, u, high, opcode, operation, shape, traits) \
	ROW(class, u, high, opcode, operation, shape, traits, 0)
#define ONE(class, u, opcode, ...) \
	ROW(class, u, 0, opcode, __VA_ARGS__, 0), ROW(class, u, 1, opcode, __VA_ARGS__, 0)
/* An instruction that is signed if bit 29 is clear, and unsigned if it is set. */
#define BOTH(class, opcode, operation, shape, traits) \
	ONE(class, 0, opcode, operation, shape, (traits) | IS_SIGNED), \
	ONE(class, 1, opcode, operation, shape, traits)
#define CONVERT(high, opcode, operation, rounding) \
	ROW(TWO_REGISTERS, 0, high, opcode, operation, SAME, IS_SIGNED, rounding), \
	ROW(TWO_REGISTERS, 1, high, opcode, operation, SAME, 0, rounding)
#define ROUND(u, high, opcode, rounding) ROW(TWO_REGISTERS, u, high, opcode, FRINT, SAME, 0, rounding)

/* Its length is a power of two, as AT() requires. */
TABLE struct neon_form neon_forms[NEON_INDEX(8, 0, 0, 0)] = {
	BOTH(THREE_SAME, 0x03, AND, SAME, 0), /* And the seven other bitwise ones, by their size field. */
	BOTH(THREE_SAME, 0x06, GREATER, SAME, 0),
	BOTH(THREE_SAME, 0x07, GREATER_OR_EQUAL, SAME, 0),
	BOTH(THREE_SAME, 0x08, SHIFT, SAME, 0),
	BOTH(THREE_SAME, 0x0c, MAXIMUM, SAME, 0),
	BOTH(THREE_SAME, 0x0d, MINIMUM, SAME, 0),
	BOTH(THREE_SAME, 0x0e, DISTANCE, SAME, 0),
	BOTH(THREE_SAME, 0x0f, DISTANCE, SAME, ADDS_TO_DESTINATION),
	ONE(THREE_SAME, 0, 0x10, ADD, SAME, 0),
	ONE(THREE_SAME, 1, 0x10, SUBTRACT, SAME, 0),
	ONE(THREE_SAME, 0, 0x11, TEST, SAME, 0),
	ONE(THREE_SAME, 1, 0x11, EQUAL, SAME, 0),
	ONE(THREE_SAME, 0, 0x12, MULTIPLY, SAME, ADDS_TO_DESTINATION),
	ONE(THREE_SAME, 1, 0x12, MULTIPLY, SAME, SUBTRACTS_FROM_DESTINATION),
	ONE(THREE_SAME, 0, 0x13, MULTIPLY, SAME, 0),
	BOTH(THREE_SAME, 0x14, MAXIMUM, PAIRS, 0),
	BOTH(THREE_SAME, 0x15, MINIMUM, PAIRS, 0),
	ONE(THREE_SAME, 0, 0x17, ADD, PAIRS, 0),
	FLOAT(THREE_SAME, 0, 0, 0x18, FMAXNM, SAME, 0),
	FLOAT(THREE_SAME, 0, 1, 0x18, FMINNM, SAME, 0),
	FLOAT(THREE_SAME, 0, 0, 0x19, FMLA, SAME, 0),
	FLOAT(THREE_SAME, 0, 1, 0x19, FMLS, SAME, 0),
	FLOAT(THREE_SAME, 0, 0, 0x1a, FADD, SAME, 0),
	FLOAT(THREE_SAME, 0, 1, 0x1a, FSUB, SAME, 0),
	FLOAT(THREE_SAME, 1, 0, 0x1a, FADD, PAIRS, 0),
	FLOAT(THREE_SAME, 1, 1, 0x1a, FABD, SAME, 0),
	FLOAT(THREE_SAME, 1, 0, 0x1b, FMUL, SAME, 0),
	FLOAT(THREE_SAME, 0, 0, 0x1c, FCMEQ, SAME, 0),
	FLOAT(THREE_SAME, 1, 0, 0x1c, FCMGE, SAME, 0),
	FLOAT(THREE_SAME, 1, 1, 0x1c, FCMGT, SAME, 0),
	FLOAT(THREE_SAME, 0, 0, 0x1e, FMAX, SAME, 0),
	FLOAT(THREE_SAME, 0, 1, 0x1e, FMIN, SAME, 0),
	FLOAT(THREE_SAME, 1, 0, 0x1f, FDIV, SAME, 0),

	BOTH(THREE_DIFFERENT, 0x0, ADD, LONG, 0),
	BOTH(THREE_DIFFERENT, 0x1, ADD, WIDE, 0),
	BOTH(THREE_DIFFERENT, 0x2, SUBTRACT, LONG, 0),
	BOTH(THREE_DIFFERENT, 0x3, SUBTRACT, WIDE, 0),
	ONE(THREE_DIFFERENT, 0, 0x4, ADD_HIGH_HALF, NARROW, 0),
	BOTH(THREE_DIFFERENT, 0x5, DISTANCE, LONG, ADDS_TO_DESTINATION),
	ONE(THREE_DIFFERENT, 0, 0x6, SUBTRACT_HIGH_HALF, NARROW, 0),
	BOTH(THREE_DIFFERENT, 0x7, DISTANCE, LONG, 0),
	BOTH(THREE_DIFFERENT, 0x8, MULTIPLY, LONG, ADDS_TO_DESTINATION),
	BOTH(THREE_DIFFERENT, 0xa, MULTIPLY, LONG, SUBTRACTS_FROM_DESTINATION),
	BOTH(THREE_DIFFERENT, 0xc, MULTIPLY, LONG, 0),

	BOTH(TWO_REGISTERS, 0x02, ADD, LONG_PAIRS, 0),
	ONE(TWO_REGISTERS, 1, 0x04, LEADING_ZEROS, SAME, 0),
	ONE(TWO_REGISTERS, 0, 0x05, COUNT_ONES, SAME, 0),
	ONE(TWO_REGISTERS, 1, 0x05, NOT, SAME, 0),
	BOTH(TWO_REGISTERS, 0x06, ADD, LONG_PAIRS, ADDS_TO_DESTINATION),
	ONE(TWO_REGISTERS, 0, 0x08, GREATER, SAME, IS_SIGNED),
	ONE(TWO_REGISTERS, 1, 0x08, GREATER_OR_EQUAL, SAME, IS_SIGNED),
	ONE(TWO_REGISTERS, 0, 0x09, EQUAL, SAME, 0),
	ONE(TWO_REGISTERS, 1, 0x09, GREATER_OR_EQUAL, SAME, IS_SIGNED | SWAPS_OPERANDS),
	ONE(TWO_REGISTERS, 0, 0x0a, GREATER, SAME, IS_SIGNED | SWAPS_OPERANDS),
	ONE(TWO_REGISTERS, 0, 0x0b, DISTANCE, SAME, IS_SIGNED),
	ONE(TWO_REGISTERS, 1, 0x0b, SUBTRACT, SAME, SWAPS_OPERANDS),
	ONE(TWO_REGISTERS, 0, 0x12, ORR, NARROW, 0),
	FLOAT(TWO_REGISTERS, 0, 1, 0x0c, FCMGT, SAME, 0),
	FLOAT(TWO_REGISTERS, 1, 1, 0x0c, FCMGE, SAME, 0),
	FLOAT(TWO_REGISTERS, 0, 1, 0x0d, FCMEQ, SAME, 0),
	FLOAT(TWO_REGISTERS, 1, 1, 0x0d, FCMGE, SAME, SWAPS_OPERANDS),
	FLOAT(TWO_REGISTERS, 0, 1, 0x0e, FCMGT, SAME, SWAPS_OPERANDS),
	FLOAT(TWO_REGISTERS, 0, 1, 0x0f, FABS, SAME, 0),
	FLOAT(TWO_REGISTERS, 1, 1, 0x0f, FNEG, SAME, 0),
	FLOAT(TWO_REGISTERS, 1, 1, 0x1f, FSQRT, SAME, 0),
	ROUND(0, 0, 0x18, FLOAT_TO_NEAREST_EVEN),
	ROUND(0, 1, 0x18, FLOAT_UP),
	ROUND(1, 0, 0x18, FLOAT_TO_NEAREST_AWAY),
	ROUND(0, 0, 0x19, FLOAT_DOWN),
	ROUND(0, 1, 0x19, FLOAT_TOWARD_ZERO),
	CONVERT(0, 0x1a, TO_INTEGER, FLOAT_TO_NEAREST_EVEN),
	CONVERT(1, 0x1a, TO_INTEGER, FLOAT_UP),
	CONVERT(0, 0x1b, TO_INTEGER, FLOAT_DOWN),
	CONVERT(1, 0x1b, TO_INTEGER, FLOAT_TOWARD_ZERO),
	CONVERT(0, 0x1c, TO_INTEGER, FLOAT_TO_NEAREST_AWAY),
	CONVERT(0, 0x1d, FROM_INTEGER, FLOAT_TO_NEAREST_EVEN),

	BOTH(ACROSS_LANES, 0x03, ADD, ALL_LONG, 0),
	BOTH(ACROSS_LANES, 0x0a, MAXIMUM, ALL, 0),
	BOTH(ACROSS_LANES, 0x1a, MINIMUM, ALL, 0),
	ONE(ACROSS_LANES, 0, 0x1b, ADD, ALL, 0),
	FLOAT(ACROSS_LANES, 1, 0, 0x0d, FADD, PAIRS, 0), /* The scalar faddp. */

	BOTH(SHIFT_BY_IMMEDIATE, 0x00, SHIFT, SAME, SHIFTS_RIGHT),
	BOTH(SHIFT_BY_IMMEDIATE, 0x02, SHIFT, SAME, SHIFTS_RIGHT | ADDS_TO_DESTINATION),
	ONE(SHIFT_BY_IMMEDIATE, 1, 0x08, SHIFT_AND_INSERT, SAME, SHIFTS_RIGHT),
	ONE(SHIFT_BY_IMMEDIATE, 0, 0x0a, SHIFT, SAME, 0),
	ONE(SHIFT_BY_IMMEDIATE, 1, 0x0a, SHIFT_AND_INSERT, SAME, 0),
	ONE(SHIFT_BY_IMMEDIATE, 0, 0x10, SHIFT, NARROW, SHIFTS_RIGHT),
	BOTH(SHIFT_BY_IMMEDIATE, 0x14, SHIFT, LONG, 0),

	ONE(BY_ELEMENT, 1, 0x0, MULTIPLY, SAME, ADDS_TO_DESTINATION),
	BOTH(BY_ELEMENT, 0x2, MULTIPLY, LONG, ADDS_TO_DESTINATION),
	ONE(BY_ELEMENT, 1, 0x4, MULTIPLY, SAME, SUBTRACTS_FROM_DESTINATION),
	BOTH(BY_ELEMENT, 0x6, MULTIPLY, LONG, SUBTRACTS_FROM_DESTINATION),
	ONE(BY_ELEMENT, 0, 0x8, MULTIPLY, SAME, 0),
	BOTH(BY_ELEMENT, 0xa, MULTIPLY, LONG, 0),
	FLOAT(BY_ELEMENT, 0, 1, 0x1, FMLA, SAME, 0),
	FLOAT(BY_ELEMENT, 0, 1, 0x5, FMLS, SAME, 0),
	FLOAT(BY_ELEMENT, 0, 1, 0x9, FMUL, SAME, 0),
};

/* clang-format on */

#undef ROW
#undef FLOAT
#undef ONE
#undef BOTH
#undef CONVERT
#undef ROUND
