/* The instructions on AVX-512's mask registers. */
#pragma once

#include "bpf/lookahead/shifts.h"
#include "vector_operands.h"

/* Returns how many bytes of a mask register the instruction uses. */
INLINE __u64 mask_size(const struct lookahead *la)
{
	const struct instruction *instruction = &la->instruction;
	__u64 wide = instruction->rex / REX_W & 1;

	if (instruction->map == MAP_0F3A)
		return la->instruction.form.element;
	if (instruction->selector == SELECT_F2)
		return 4 << wide;
	return (instruction->selector == SELECT_66 ? 1 : 2) << 2 * wide;
}

INLINE int write_mask(struct lookahead *la, struct value value)
{
	AT(la->masks, la->instruction.reg) = truncated(value, la->instruction.size);
	return 0;
}

INLINE int set_mask_flags(struct lookahead *la, struct value for_zero, struct value for_carry)
{
	clear_flags(la);
	set_flag(la, FLAG_ZERO, is_zero(truncated(for_zero, la->instruction.size)));
	set_flag(la, FLAG_CARRY, is_zero(truncated(for_carry, la->instruction.size)));
	return 0;
}

/* kunpck: its prefix and W name the size of the result in a way of their own. */
INLINE int unpack_masks(struct lookahead *la, struct value upper, struct value lower)
{
	__u64 half = la->instruction.size == 8 ? 4 : la->instruction.size, shift = half * 8 % 64;

	la->instruction.size = 2 * half;
	return write_mask(la, value_xor((struct value){upper.bits << shift, upper.unknown << shift},
					truncated(lower, half)));
}

INLINE int shift_mask(struct lookahead *la, struct value mask)
{
	__u64 count = (__u8)la->instruction.immediate;

	if (count >= 64)
		return write_mask(la, known(0));
	return write_mask(
		la, shifted(mask, count, la->instruction.opcode & 2 ? SHIFT_SHL : SHIFT_SHR, 8));
}

/* kmov, kortest and ktest. */
INLINE int run_mask_transfer(struct lookahead *la)
{
	struct instruction *instruction = &la->instruction;
	struct value reg = AT(la->masks, instruction->reg), rm = AT(la->masks, instruction->rm);

	switch (instruction->opcode) {
	case 0x91:
		write_operand(la, PLACE_MEMORY, instruction->size, reg);
		return 0;
	case 0x93:
		set_whole_register(la, instruction->reg, truncated(rm, instruction->size));
		return 0;
	case 0x98:
		return set_mask_flags(la, value_or(reg, rm), value_not(value_or(reg, rm)));
	case 0x99:
		return set_mask_flags(la, value_and(reg, rm), value_and(value_not(reg), rm));
	default:
		if (instruction->in_memory || instruction->opcode == 0x92)
			rm = read_operand(la, rm_place(instruction), instruction->size);
		return write_mask(la, rm);
	}
}

ROUTINE int run_mask_operation(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	instruction->size = mask_size(la);
	if (FRESH(instruction->opcode) >= 0x90)
		return run_mask_transfer(la);

	struct value a = AT(la->masks, instruction->vvvv), b = AT(la->masks, instruction->rm);
	struct value difference =
		instruction->vvvv % 8 == instruction->rm % 8 ? known(0) : value_xor(a, b);

	switch (instruction->opcode) {
	case 0x41:
		return write_mask(la, value_and(a, b));
	case 0x42:
		return write_mask(la, value_and(value_not(a), b));
	case 0x44:
		return write_mask(la, value_not(b));
	case 0x45:
		return write_mask(la, value_or(a, b));
	case 0x46:
		return write_mask(la, value_not(difference));
	case 0x47:
		return write_mask(la, difference);
	case 0x4a:
		return write_mask(la, value_add(a, b));
	case 0x4b:
		return unpack_masks(la, a, b);
	default:
		return shift_mask(la, truncated(b, FRESH(instruction->size)));
	}
}
