/* Addition, logic, multiplication and division. */
#pragma once

#include "decode.h"
#include "flags.h"

/* In the order of their opcodes. */
enum alu {
	ALU_ADD,
	ALU_OR,
	ALU_ADC,
	ALU_SBB,
	ALU_AND,
	ALU_SUB,
	ALU_XOR,
	ALU_CMP
};

/* A known 0 settles `and`, and a known 1 settles `or`. */
INLINE struct value value_and(struct value a, struct value b)
{
	return (struct value){a.bits & b.bits, (a.unknown | b.unknown) & (a.bits | a.unknown) &
						       (b.bits | b.unknown)};
}

INLINE struct value value_not(struct value a)
{
	return (struct value){~a.bits, a.unknown};
}

INLINE struct value value_or(struct value a, struct value b)
{
	return value_not(value_and(value_not(a), value_not(b)));
}

INLINE struct value value_xor(struct value a, struct value b)
{
	return (struct value){a.bits ^ b.bits, a.unknown | b.unknown};
}

/* A sum is known below its lowest unknown input bit. */
INLINE struct value value_add(struct value a, struct value b)
{
	__u64 unknown = a.unknown | b.unknown;

	return (struct value){a.bits + b.bits, unknown | -unknown};
}

/* Sets la->result and the flags from la->left and la->right. */
ROUTINE int alu_compute(struct lookahead *la, __u64 operation, __u64 size)
{
	if (!la)
		return 0;
	struct value a = la->left, b = la->right, result;
	__u64 flags = 0, unknown_flags = 0;

	if (operation == ALU_AND) {
		result = value_and(a, b);
	} else if (operation == ALU_OR) {
		result = value_or(a, b);
	} else if (operation == ALU_XOR) {
		result = value_xor(a, b);
	} else {
		/* a - b is a + ~b + 1, with the carry inverted before and after. */
		__u64 subtracts = operation != ALU_ADD && operation != ALU_ADC;
		struct value carry = known(0);

		if (operation == ALU_ADC || operation == ALU_SBB)
			carry = read_flag(la, FLAG_CARRY);
		carry.bits ^= subtracts;
		b.bits ^= -subtracts;
		result = value_add(value_add(a, b), carry);
		flags = carry_flags(sum_carries(a.bits, b.bits, result.bits) << spare_bits(size));
		flags ^= subtracts * FLAG_CARRY;
		unknown_flags = sign_of(result.unknown, size) * (FLAG_CARRY | FLAG_OVERFLOW);
	}
	la->result = truncated(result, size);
	set_result_flags(la, result.bits, result.unknown, size);
	la->flags |= flags;
	la->unknown_flags |= unknown_flags;
	return 0;
}

INLINE struct value alu(struct lookahead *la, __u64 operation, struct value left,
			struct value right)
{
	la->left = left;
	la->right = right;
	alu_compute(la, operation, la->instruction.size);
	return la->result;
}

ROUTINE int run_arithmetic(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 operation = instruction->opcode < 0x40 ? instruction->opcode >> 3
						     : opcode_extension(instruction);

	la->left = read_destination(la);
	la->right = read_source(la);
	/* Subtracting a register from itself does not depend on its value. */
	if (instruction->destination == instruction->source &&
	    (operation == ALU_SBB || operation >= ALU_SUB))
		la->left = la->right = known(0);
	alu_compute(la, operation, instruction->size);
	return operation == ALU_CMP ? 0 : write_destination(la, la->result);
}

ROUTINE int run_test(struct lookahead *la)
{
	if (!la)
		return 0;
	la->left = read_destination(la);
	la->right = read_source(la);
	return alu_compute(la, ALU_AND, la->instruction.size);
}

INLINE int run_increment(struct lookahead *la, bool down)
{
	struct value carry = read_flag(la, FLAG_CARRY);

	write_destination(la, alu(la, down ? ALU_SUB : ALU_ADD, read_destination(la), known(1)));
	set_flag(la, FLAG_CARRY, carry);
	return 0;
}

/* adcx and adox, which each use and set just one flag. */
ROUTINE int run_add_with_flag(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	if (instruction->selector != SELECT_66 && instruction->selector != SELECT_F3)
		return stop_trace(la, STOP_UNMODELLED);
	enum flag flag = instruction->selector == SELECT_66 ? FLAG_CARRY : FLAG_OVERFLOW;

	instruction->size = instruction->rex & REX_W ? 8 : 4;
	la->left = read_destination(la);
	struct value right = read_source(la);
	struct value sum = value_add(value_add(la->left, right), read_flag(la, flag));
	__u64 carries = sum_carries(la->left.bits, right.bits, sum.bits);

	set_flag(la, flag, bit_of((struct value){carries, sum.unknown}, instruction->size * 8 - 1));
	return write_destination(la, sum);
}

INLINE __u64 multiply_high(__u64 a, __u64 b)
{
	__u64 low = (__u64)(__u32)a * (__u32)b;
	__u64 middle = (a >> 32) * (__u32)b + (low >> 32);
	__u64 other = (b >> 32) * (__u32)a + (__u32)middle;

	return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32);
}

/* The upper half of the product of two operands, which are extended to 64 bits. */
ROUTINE __u64 upper_product(__u64 a, __u64 b, __u64 size, __u64 is_signed)
{
	if (size < 8)
		return a * b >> (size * 8 & 63) & size_mask(size);
	return multiply_high(a, b) - (((-(a >> 63) & b) + (-(b >> 63) & a)) & smear(is_signed));
}

/* Multiplies la->left by la->right, leaving the low half in la->left and the high in la->right. */
ROUTINE int multiply_operands(struct lookahead *la, __u64 size, __u64 is_signed)
{
	if (!la)
		return 0;
	__u64 a = la->left.bits, b = la->right.bits, unknown = la->left.unknown | la->right.unknown;

	a = blend(smear(is_signed), sign_extend(a, size), a);
	b = blend(smear(is_signed), sign_extend(b, size), b);
	la->left = computed(a * b, unknown);
	la->right = computed(upper_product(a, b, size, is_signed), unknown);

	__u64 fitting = -sign_of(la->left.bits, size) & size_mask(size) & smear(is_signed);

	la->flags = is_nonzero(la->right.bits ^ fitting) * (FLAG_CARRY | FLAG_OVERFLOW);
	la->unknown_flags = FLAG_ZERO | FLAG_SIGN | FLAG_PARITY | (la->left.unknown & ALL_FLAGS);
	return 0;
}

/* imul with two or three operands. */
ROUTINE int run_multiply(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	la->left = read_source(la);
	la->right = read_operand(
		la, instruction->map == MAP_BASE ? PLACE_IMMEDIATE : instruction->destination,
		instruction->size);
	multiply_operands(la, instruction->size, true);
	return write_destination(la, la->left);
}

INLINE __u64 upper_accumulator(const struct instruction *instruction)
{
	return instruction->size == 1 ? PLACE_AH : RDX;
}

INLINE int write_accumulators(struct lookahead *la, struct value lower, struct value upper)
{
	write_operand(la, RAX, la->instruction.size, lower);
	write_operand(la, upper_accumulator(&la->instruction), la->instruction.size, upper);
	return 0;
}

INLINE __u64 negate_if(__u64 word, __u64 negative)
{
	return (word ^ -negative) + negative;
}

/* Divides by la->right, leaving the quotient in la->left and the remainder in la->right. */
ROUTINE int divide_operands(struct lookahead *la, __u64 upper, __u64 lower, __u64 size,
			    __u64 is_signed)
{
	if (!la)
		return 0;
	__u64 negative = sign_of(upper, size) & is_signed;
	__u64 negative_divisor = sign_of(la->right.bits, size) & is_signed;
	__u64 divisor = negate_if(la->right.bits, negative_divisor) & size_mask(size);

	upper = ((upper ^ -negative) + (negative & ~is_nonzero(lower))) & size_mask(size);
	lower = negate_if(lower, negative) & size_mask(size);
	if (upper >= divisor)
		return stop_trace(la, STOP_FAULT);
	if (size < 8) {
		lower |= upper << (size * 8 & 63);
	} else if (upper) {
		/* BPF cannot divide 128 bits, and only big-number code asks for it. */
		la->left = la->right = unknown_value();
		return is_signed ? stop_trace(la, STOP_UNMODELLED) : 0;
	}
	__u64 quotient = lower / divisor;

	if (is_signed && quotient > (size_mask(size) >> 1) + (negative ^ negative_divisor))
		return stop_trace(la, STOP_FAULT);
	la->left = known(negate_if(quotient, negative ^ negative_divisor));
	la->right = known(negate_if(lower % divisor, negative));
	return 0;
}

INLINE int run_divide(struct lookahead *la, __u64 is_signed)
{
	__u64 size = la->instruction.size;
	struct value lower = read_operand(la, RAX, size);
	struct value upper = read_operand(la, upper_accumulator(&la->instruction), size);

	la->right = read_destination(la);
	if (lower.unknown | upper.unknown | la->right.unknown)
		la->left = la->right = unknown_value();
	else
		divide_operands(la, upper.bits, lower.bits, size, is_signed);
	forget_flags(la, ALL_FLAGS);
	return write_accumulators(la, la->left, la->right);
}

/* test, not, neg, mul, imul, div and idiv. */
ROUTINE int run_unary_group(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 extension = opcode_extension(&la->instruction);

	if (extension <= 1)
		return run_test(la);
	if (extension >= 6)
		return run_divide(la, extension & 1);
	la->right = read_destination(la);
	if (extension == 2)
		return write_destination(la, value_not(la->right));
	if (extension == 3)
		return write_destination(la, alu(la, ALU_SUB, known(0), la->right));
	la->left = read_operand(la, RAX, la->instruction.size);
	multiply_operands(la, la->instruction.size, extension & 1);
	return write_accumulators(la, la->left, la->right);
}
