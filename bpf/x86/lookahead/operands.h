/* How the machine's own operations read and write operands of up to 8 bytes. */
#pragma once

#include "bpf/lookahead/memory.h"

INLINE struct value whole_register(struct lookahead *la, __u64 number)
{
	return la->registers[bounded(number, GENERAL_REGISTERS)];
}

INLINE void set_whole_register(struct lookahead *la, __u64 number, struct value value)
{
	set_register(la, bounded(number, GENERAL_REGISTERS), value);
}

INLINE void advance_register(struct lookahead *la, enum place number, __u64 distance)
{
	set_register(la, number, value_add(la->registers[number], known(distance)));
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
		load_bytes(la, la->address, size);
		value = low_word(&la->transfer);
	} else {
		value = whole_register(la, place - PLACE_AH);
		value = (struct value){value.bits >> 8, value.unknown >> 8};
	}
	la->loaded_unknown = value.unknown & size_mask(size);
	return value.bits & size_mask(size);
}

/* Reads an operand, extended with zeros. */
INLINE struct value read_operand(struct lookahead *la, __u64 place, __u64 size)
{
	if (__builtin_constant_p(place) && place < PLACE_AH)
		return truncated(la->registers[place], size);
	__u64 bits = operand_bits(la, place, size);

	return (struct value){bits, la->loaded_unknown};
}

ROUTINE int store_operand_bits(struct lookahead *la, __u64 size, __u64 bits, __u64 unknown)
{
	if (!la)
		return 0;
	set_low_word(&la->transfer, (struct value){bits, unknown});
	IN_ORDER();
	store_bytes(la, la->address, size, ALL_BITS);
	return 0;
}

ROUTINE int set_register_bits(struct lookahead *la, __u64 place, __u64 size, __u64 bits,
			      __u64 unknown)
{
	if (!la)
		return 0;
	/* A 32-bit result clears the upper half; smaller ones leave the rest alone. */
	struct value old = size == 4 ? known(0) : whole_register(la, place);

	set_whole_register(la, place,
			   merged(old, (struct value){bits, unknown}, size, place / PLACE_AH * 8));
	return 0;
}

INLINE void write_operand(struct lookahead *la, __u64 place, __u64 size, struct value value)
{
	if (place == PLACE_MEMORY)
		store_operand_bits(la, size, value.bits, value.unknown);
	else
		set_register_bits(la, place, size, value.bits, value.unknown);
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

INLINE __u64 instruction_address(const struct lookahead *la)
{
	return la->next_ip - la->instruction.length;
}
