/* Reading and writing general registers and operands of up to 8 bytes. */
#pragma once

#include "memory.h"

INLINE struct value truncated(struct value value, __u64 size)
{
	return (struct value){value.bits & size_mask(size), value.unknown & size_mask(size)};
}

INLINE struct value sign_extended(struct value value, __u64 size)
{
	return (struct value){sign_extend(value.bits, size), sign_extend(value.unknown, size)};
}

/* A result of which any bit may depend on any of the bits that `unknown_inputs` stands for. */
INLINE struct value computed(__u64 bits, __u64 unknown_inputs)
{
	return (struct value){bits, smear(unknown_inputs)};
}

INLINE struct value whole_register(struct lookahead *la, __u64 number)
{
	number = bounded(number, 16);
	return (struct value){la->registers[number], la->unknown_bits[number]};
}

INLINE void set_whole_register(struct lookahead *la, __u64 number, struct value value)
{
	number = bounded(number, 16);
	la->registers[number] = value.bits;
	la->unknown_bits[number] = value.unknown;
	la->unknown_registers =
		blend(1ULL << number, is_nonzero(value.unknown) << number, la->unknown_registers);
}

INLINE void advance_register(struct lookahead *la, enum place number, __u64 distance)
{
	la->registers[number] += distance;
	la->unknown_bits[number] = smear(la->unknown_bits[number]);
}

/* The first word of a vector. */
INLINE struct value low_word(const struct vector *vector)
{
	return (struct value){vector->words[0], bits_to_bytes(vector->unknown)};
}

INLINE void set_low_word(struct vector *vector, struct value value)
{
	vector->words[0] = value.bits;
	vector->unknown = bytes_to_bits(value.unknown);
}

ROUTINE __u64 operand_bits(struct lookahead *la, __u64 place, __u64 size)
{
	if (!la)
		return 0;
	struct value value;

	if (place < PLACE_AH) {
		value = whole_register(la, place);
	} else if (place == PLACE_IMMEDIATE) {
		value = known(la->instruction.immediate);
	} else if (place == PLACE_MEMORY) {
		load_bytes(la, la->instruction.address, size);
		value = low_word(&la->transfer);
	} else {
		value = whole_register(la, place - PLACE_AH);
		value = (struct value){value.bits >> 8, value.unknown >> 8};
	}
	la->loaded_unknown = value.unknown & size_mask(size);
	return value.bits & size_mask(size);
}

/* Zero-extended. */
INLINE struct value read_operand(struct lookahead *la, __u64 place, __u64 size)
{
	__u64 bits = operand_bits(la, place, size);

	return (struct value){bits, la->loaded_unknown};
}

ROUTINE int set_operand_bits(struct lookahead *la, __u64 place, __u64 size, __u64 bits,
			     __u64 unknown)
{
	if (!la)
		return 0;
	if (place == PLACE_MEMORY) {
		set_low_word(&la->transfer, (struct value){bits, unknown});
		store_bytes(la, la->instruction.address, size, ALL_BITS);
		return 0;
	}
	__u64 shift = place / PLACE_AH * 8 & 8, written = size_mask(size) << shift;
	struct value old = whole_register(la, place);

	/* A 32-bit result clears the upper half; smaller ones leave the rest alone. */
	if (size == 4)
		old = known(0);
	set_whole_register(la, place,
			   (struct value){blend(written, bits << shift, old.bits),
					  blend(written, unknown << shift, old.unknown)});
	return 0;
}

INLINE void write_operand(struct lookahead *la, __u64 place, __u64 size, struct value value)
{
	set_operand_bits(la, place, size, value.bits, value.unknown);
}

INLINE struct value read_source(struct lookahead *la)
{
	return read_operand(la, la->instruction.source, la->instruction.size);
}

INLINE struct value read_destination(struct lookahead *la)
{
	return read_operand(la, la->instruction.destination, la->instruction.size);
}

INLINE int write_destination(struct lookahead *la, struct value value)
{
	write_operand(la, la->instruction.destination, la->instruction.size, value);
	return 0;
}

/* The r/m operand, where it is not a byte register. */
INLINE __u64 rm_place(const struct instruction *instruction)
{
	return instruction->in_memory ? PLACE_MEMORY : instruction->rm % 16;
}

/* The reg field where it extends the opcode. */
INLINE __u64 opcode_extension(const struct instruction *instruction)
{
	return instruction->modrm >> 3 & 7;
}

/* These two replace the instruction's address, so its own memory operand must come first. */
INLINE void push_value(struct lookahead *la, struct value value)
{
	advance_register(la, RSP, -8);
	la->instruction.address = whole_register(la, RSP);
	write_operand(la, PLACE_MEMORY, 8, value);
}

INLINE struct value pop_value(struct lookahead *la)
{
	la->instruction.address = whole_register(la, RSP);
	advance_register(la, RSP, 8);
	return read_operand(la, PLACE_MEMORY, 8);
}
