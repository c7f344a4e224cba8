/* Testing, counting and rearranging bits, with BMI1 and BMI2. */
#pragma once

#include "arithmetic.h"
#include "shifts.h"

#define CRC32C_POLYNOMIAL 0x82f63b78U

/* bt, bts, btr and btc. */
ROUTINE int run_bit_test(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 last = instruction->size * 8 - 1, action = instruction->opcode >> 3 & 3;
	struct value index = sign_extended(read_source(la), instruction->size);

	if (instruction->source == PLACE_IMMEDIATE) {
		if (opcode_extension(instruction) < 4)
			return stop_trace(la, STOP_FAULT);
		action = opcode_extension(instruction) & 3;
	} else {
		/*
		 * A bit index in a register may select a word before or after the operand in
		 * memory.
		 */
		la->address.bits += (__s64)(index.bits & ~last) >> 3;
		la->address.unknown |= index.unknown & ~last;
	}
	la->right = computed(1ULL << (index.bits & last & 63), index.unknown & last);
	la->left = read_destination(la);
	set_flag(la, FLAG_CARRY, value_not(is_zero(value_and(la->left, la->right))));
	forget_flags(la, FLAG_SIGN | FLAG_OVERFLOW | FLAG_PARITY);
	if (action == 0)
		return 0;
	if (action == 1)
		return write_destination(la, value_or(la->left, la->right));
	if (action == 2)
		return write_destination(la, value_and(la->left, value_not(la->right)));
	return write_destination(la, value_xor(la->left, la->right));
}

/*
 * Counts the zeros before the first set bit. Unknown bits after that one do not matter, which helps
 * with the bytes past a string's end.
 */
INLINE struct value count_zeros(struct value value, __u64 size, bool leading)
{
	__u64 ones = value.bits & ~value.unknown;
	__u64 zeros = (leading ? ~up_to_highest(ones) : below_lowest(ones)) & size_mask(size);

	return (struct value){count_ones(zeros), smear(zeros & value.unknown) & 0x7f};
}

/* popcnt, bsf, bsr, tzcnt and lzcnt. */
ROUTINE int run_bit_count(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	struct value source = read_source(la), zero = is_zero(source);
	bool leading = instruction->opcode == 0xbd;

	if (instruction->selector == SELECT_F2)
		return stop_trace(la, STOP_UNMODELLED);
	if (instruction->opcode == 0xb8) {
		clear_flags(la);
		set_flag(la, FLAG_ZERO, zero);
		return write_destination(la, computed(count_ones(source.bits), source.unknown));
	}
	struct value count = count_zeros(source, instruction->size, leading);

	forget_flags(la, ALL_FLAGS);
	if (instruction->selector == SELECT_F3) {
		set_flag(la, FLAG_CARRY, zero);
		set_flag(la, FLAG_ZERO, is_zero(count));
		return write_destination(la, count);
	}
	set_flag(la, FLAG_ZERO, zero);
	if (zero.bits) {
		/*
		 * If no bit is set, the destination keeps its value, but CPUs differ on its upper
		 * half.
		 */
		struct value old = whole_register(la, instruction->destination);

		old.unknown |=
			smear(zero.unknown) | (instruction->size == 4 ? old.bits >> 32 << 32 : 0);
		set_whole_register(la, instruction->destination, old);
		return 0;
	}
	if (leading)
		count.bits = instruction->size * 8 - 1 - count.bits;
	return write_destination(la, count);
}

ROUTINE __u64 update_crc32c(__u64 crc, __u64 data, __u64 size)
{
	crc ^= data;
	NO_UNROLL
	for (__u64 byte = 0; byte < 8 && byte < size; byte++) {
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (opaque(crc & 1) * CRC32C_POLYNOMIAL);
	}
	return crc;
}

INLINE int run_crc32(struct lookahead *la)
{
	struct instruction *instruction = &la->instruction;
	__u64 size = instruction->opcode == 0xf0 ? 1 : instruction->size;
	struct value data = read_operand(la, sized_rm_place(instruction, size), size);
	struct value crc = truncated(whole_register(la, instruction->reg), 4);

	write_operand(
		la, instruction->reg, 4,
		computed(update_crc32c(crc.bits, data.bits, size), crc.unknown | data.unknown));
	return 0;
}

/* bswap and movbe, and crc32, which shares its opcodes. */
ROUTINE int run_byte_order(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	if (instruction->map == MAP_0F) {
		if (instruction->size == 2)
			return stop_trace(la, STOP_UNMODELLED);
		instruction->source = instruction->destination;
	} else if (instruction->selector == SELECT_F2) {
		return run_crc32(la);
	} else if (instruction->opcode == 0xf1) {
		set_places(instruction, instruction->source, instruction->destination);
	}
	struct value value = read_source(la);
	__u64 excess = excess_bits(instruction->size);

	return write_destination(la, (struct value){__builtin_bswap64(value.bits) >> excess,
						    __builtin_bswap64(value.unknown) >> excess});
}

/* One step of pdep or pext: la->left is the data, la->right what remains of the mask. */
static long move_masked_bit(__u32 index, struct repetition *repetition)
{
	struct lookahead *la = repetition->la;
	__u64 packed = 1ULL << index % 64, spread = la->right.bits & -la->right.bits;
	__u64 deposits = -(__u64)(la->instruction.selector & 1);

	la->result.bits |= smear(la->left.bits & blend(deposits, packed, spread)) &
			   blend(deposits, spread, packed);
	la->right.bits ^= spread;
	return 0;
}

INLINE struct value deposit_or_extract(struct lookahead *la, struct value data, struct value mask)
{
	la->left = data;
	la->right = mask;
	la->result = computed(0, data.unknown | mask.unknown);
	repeat(la, count_ones(mask.bits), move_masked_bit);
	return la->result;
}

/* Writes a result with the flags that BMI instructions give it. */
INLINE int finish_manipulation(struct lookahead *la, struct value result, struct value carry,
			       __u64 undefined)
{
	flag_result(la, result, excess_bits(la->instruction.size), 0);
	set_flag(la, FLAG_CARRY, carry);
	forget_flags(la, FLAG_PARITY | undefined);
	return write_destination(la, result);
}

/* blsr, blsmsk and blsi. */
INLINE int run_lowest_bit(struct lookahead *la, struct value source)
{
	struct value less = value_add(source, known(ALL_BITS)), zero = is_zero(source);
	__u64 extension = opcode_extension(&la->instruction);

	la->instruction.destination = la->instruction.vvvv;
	if (extension == 1)
		return finish_manipulation(la, value_and(source, less), zero, 0);
	if (extension == 2)
		return finish_manipulation(la, value_xor(source, less), zero, 0);
	return finish_manipulation(la, value_and(source, value_not(less)), value_not(zero), 0);
}

/* The low bits, for a count of up to 255. */
INLINE struct value field_mask(struct value count)
{
	return computed(low_bits(count.bits & 63) | smear(count.bits & 0xc0), count.unknown & 0xff);
}

INLINE int run_bzhi(struct lookahead *la, struct value source, struct value count)
{
	__u64 beyond = (count.bits & 0xff) >> (la->instruction.size / 8 % 2 + 5);

	return finish_manipulation(la, value_and(source, field_mask(count)),
				   computed(is_nonzero(beyond), count.unknown & 0xff), 0);
}

INLINE int run_bextr(struct lookahead *la, struct value source, struct value control)
{
	struct value field = field_mask(known(control.bits >> 8));

	field.bits &= ~smear(control.bits & 0xc0);
	field = value_and(shifted(source, control.bits, SHIFT_SHR, 8), field);
	field.unknown |= smear(control.unknown & 0xffff);
	return finish_manipulation(la, field, known(0), FLAG_SIGN);
}

INLINE int run_mulx(struct lookahead *la, struct value source)
{
	__u64 size = la->instruction.size;
	struct value factor = truncated(whole_register(la, RDX), size);
	__u64 unknown = source.unknown | factor.unknown;

	write_operand(la, la->instruction.vvvv, size, computed(source.bits * factor.bits, unknown));
	return write_destination(
		la, computed(upper_product(source.bits, factor.bits, size, false), unknown));
}

/* The general-purpose instructions that have a VEX prefix. */
ROUTINE int run_bit_manipulation(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	struct value source = read_source(la);
	struct value other = truncated(whole_register(la, instruction->vvvv), instruction->size);

	switch (SELECTED(full_opcode(instruction), instruction->selector)) {
	case SELECTED(0x2f2, SELECT_NONE): /* andn */
		return finish_manipulation(la, value_and(value_not(other), source), known(0), 0);
	case SELECTED(0x2f3, SELECT_NONE):
		return run_lowest_bit(la, source);
	case SELECTED(0x2f5, SELECT_NONE):
		return run_bzhi(la, source, other);
	case SELECTED(0x2f5, SELECT_F3): /* pext */
	case SELECTED(0x2f5, SELECT_F2): /* pdep */
		return write_destination(la, deposit_or_extract(la, other, source));
	case SELECTED(0x2f6, SELECT_F2):
		return run_mulx(la, source);
	case SELECTED(0x2f7, SELECT_NONE):
		return run_bextr(la, source, other);
	default:
		return stop_trace(la, STOP_UNMODELLED);
	}
}
