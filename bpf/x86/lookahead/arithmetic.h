/* The arithmetic that works on pairs of registers, or on one flag alone. */
#pragma once

#include "bpf/lookahead/arithmetic.h"
#include "operands.h"

/* Sets la->result to la->left plus or minus la->right, and the flags. */
ROUTINE int sum_operands(struct lookahead *la, __u64 subtracts)
{
	if (la)
		la->result = flagged_sum(la, la->left, la->right, known(0), subtracts,
					 excess_bits(la->instruction.size));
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

/* mul, imul, div and idiv, on the accumulators. */
ROUTINE int run_wide_arithmetic(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 extension = opcode_extension(&la->instruction);

	if (extension >= 6)
		return run_divide(la, extension & 1);
	la->right = read_destination(la);
	la->left = truncated(la->registers[RAX], la->instruction.size);
	multiply_operands(la, la->instruction.size, extension & 1);
	return write_accumulators(la, la->left, la->right);
}
