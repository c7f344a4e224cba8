/*
 * movs, stos, lods, cmps and scas. A repeated one runs a piece at a time, and each piece counts
 * as an instruction, so that the instruction limit bounds the work.
 */
#pragma once

#include "arithmetic.h"

/* A longer one would only fill the trace's memory, which takes long and yields no branch. */
#define LONGEST_STRING 32768

enum string_opcode {
	MOVS = 0xa4,
	CMPS = 0xa6,
	STOS = 0xaa,
	LODS = 0xac,
	SCAS = 0xae
};

INLINE __u64 string_opcode(const struct instruction *instruction)
{
	return instruction->opcode & ~1;
}

/* Returns the address in a register, and moves the register past `size` bytes. */
INLINE struct value take_string_address(struct lookahead *la, enum place number, __u64 size)
{
	struct value address = whole_register(la, number);

	advance_register(la, number, negate_if(size, la->backward));
	return address;
}

INLINE struct value take_string_element(struct lookahead *la, enum place number)
{
	la->address = take_string_address(la, number, la->instruction.size);
	return read_operand(la, PLACE_MEMORY, la->instruction.size);
}

/* Fills a vector with copies of an element. */
ROUTINE int fill_vector(struct vector *vector, __u64 bits, __u64 unknown, __u64 size)
{
	if (!vector)
		return 0;
	__u64 word = (bits & size_mask(size)) * (ALL_BITS / size_mask(size));

	for (int i = 0; i < VECTOR_WORDS; i++)
		vector->words[i] = word;
	vector->unknown = smear(unknown & size_mask(size));
	return 0;
}

/* movs and stos. Returns how many of `count` elements it wrote. */
ROUTINE __u64 write_string_piece(struct lookahead *la, __u64 count)
{
	if (!la)
		return 0;
	__u64 size = la->instruction.size;
	bool moves = string_opcode(&la->instruction) == MOVS;

	if (count > LONGEST_STRING / size)
		return stop_trace(la, STOP_MEMORY_FULL);
	if (count > VECTOR_SIZE / size)
		count = VECTOR_SIZE / size;
	/* An overlapping copy reads what it has just written. */
	if (la->backward ||
	    (moves && la->registers[RDI].bits - la->registers[RSI].bits < VECTOR_SIZE))
		count = 1;
	if (moves)
		load_bytes(la, take_string_address(la, RSI, count * size), count * size);
	else
		fill_vector(&la->transfer, la->registers[RAX].bits, la->registers[RAX].unknown,
			    size);
	store_bytes(la, take_string_address(la, RDI, count * size), count * size, ALL_BITS);
	return count;
}

/* lods, cmps and scas, on one element. */
ROUTINE int read_string_element(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 opcode = string_opcode(&la->instruction), size = la->instruction.size;

	la->left = opcode == SCAS ? read_operand(la, RAX, size) : take_string_element(la, RSI);
	if (opcode == LODS) {
		write_operand(la, RAX, size, la->left);
		return 0;
	}
	la->right = take_string_element(la, RDI);
	return sum_operands(la, true);
}

ROUTINE int run_string(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 opcode = string_opcode(instruction), done = 1;
	bool repeats = instruction->selector >= SELECT_F3,
	     compares = opcode == CMPS || opcode == SCAS;
	struct value count = repeats ? whole_register(la, RCX) : known(1);

	if (instruction->prefixes & (PREFIX_ADDRESS_SIZE | PREFIX_FS | PREFIX_GS))
		return stop_trace(la, STOP_UNMODELLED);
	if (count.unknown)
		return stop_trace(la, STOP_UNKNOWN_CONDITION);
	if (!count.bits)
		return 0;
	if (opcode == MOVS || opcode == STOS)
		done = write_string_piece(la, count.bits);
	else
		read_string_element(la);
	if (!repeats)
		return 0;
	la->registers[RCX].bits -= done;
	if (compares && la->unknown_flags & FLAG_ZERO)
		return stop_trace(la, STOP_UNKNOWN_CONDITION);
	if (compares && read_flag(la, FLAG_ZERO).bits != (instruction->selector == SELECT_F3))
		return 0;
	if (la->registers[RCX].bits)
		la->next_ip = instruction_address(la);
	return 0;
}
