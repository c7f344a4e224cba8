/* Runs the vector moves, and hands every other vector instruction to the file for its group. */
#pragma once

#include "floats.h"
#include "vector_aes.h"
#include "vector_masks.h"
#include "vector_shuffles.h"
#include "vector_strings.h"

/* vzeroupper, and vzeroall. */
ROUTINE int run_zero_upper(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 kept = (la->instruction.vector_size >> 5 & 1) - 1ULL;

	NO_UNROLL
	for (int number = 0; number < 16; number++) {
		struct vector *vector = &la->vectors[number];

		for (int i = 0; i < VECTOR_WORDS; i++)
			vector->words[i] = i < 2 ? vector->words[i] & kept : 0;
		vector->unknown &= kept & 0xffff;
	}
	return 0;
}

/* The instructions whose r/m is a general register or memory. */
ROUTINE int run_from_general(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	struct value value = read_operand(la, rm_place(instruction), la->instruction.form.element);
	__u64 size = la->instruction.form.element;

	if (la->instruction.form.operation == V_BROADCAST_GENERAL) {
		fill_vector(&la->outcome, value.bits, value.unknown, size);
		return write_vector_outcome(la, instruction->vector_size);
	}
	if (la->instruction.form.operation == V_FROM_GENERAL) {
		set_low_word(&la->outcome, value);
		return write_vector_outcome(la, 8);
	}
	copy_vector(&la->outcome,
		    &AT(la->vectors, instruction->encoding == ENCODING_LEGACY ? instruction->reg
									      : instruction->vvvv));
	set_element_at(&la->outcome, instruction->immediate * size % LANE_SIZE, size, value);
	return write_vector_outcome(la, LANE_SIZE);
}

ROUTINE int run_extract(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 size = la->instruction.form.element,
	      index = full_opcode(instruction) == 0x117 ? 1 : instruction->immediate;
	struct value value =
		truncated(element_at(&la->second, index * size % LANE_SIZE, size), size);

	if (instruction->in_memory)
		write_operand(la, PLACE_MEMORY, size, value);
	else
		set_whole_register(la,
				   la->instruction.form.operation == V_EXTRACT ? instruction->rm
									       : instruction->reg,
				   value);
	return 0;
}

/* movss and movsd: a load clears the rest of the register, and a move between registers keeps it.
 */
INLINE int run_scalar_move(struct lookahead *la)
{
	struct value value = element_at(&la->second, 0, la->instruction.form.element);

	copy_vector(&la->outcome, &la->first);
	if (la->instruction.in_memory)
		clear_vector(&la->outcome);
	set_element_at(&la->outcome, 0, la->instruction.form.element, value);
	return write_vector_outcome(la, LANE_SIZE);
}

INLINE int run_mask_to_signs(struct lookahead *la)
{
	__u64 bytes = elements_to_bytes(AT(la->masks, la->instruction.rm).bits,
					la->instruction.form.element);

	NO_UNROLL
	for (int i = 0; i < VECTOR_WORDS; i++)
		la->outcome.words[i] = bits_to_bytes(bytes >> 8 * i);
	la->outcome.unknown = elements_to_bytes(AT(la->masks, la->instruction.rm).unknown,
						la->instruction.form.element);
	return write_vector_outcome(la, la->instruction.vector_size);
}

/* The operations whose result is la->second itself, or the signs of its elements. */
ROUTINE int run_vector_move(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	copy_vector(&la->outcome, &la->second);
	switch (la->instruction.form.operation) {
	case V_MOVE_LOW:
		return write_vector_outcome(la, 8);
	case V_MOVE_SCALAR:
		return run_scalar_move(la);
	case V_MASK_TO_SIGNS:
		return run_mask_to_signs(la);
	case V_SIGNS_TO_MASK:
		return write_signs_to_mask(la);
	case V_SIGNS_TO_GENERAL:
		collect_signs(la);
		set_whole_register(la, instruction->reg, la->result);
		return 0;
	case V_BROADCAST:
		fill_vector(&la->outcome, la->second.words[0], low_word(&la->second).unknown,
			    la->instruction.form.element);
		__attribute__((fallthrough));
	default:
		return write_vector_outcome(la, instruction->vector_size);
	}
}

ROUTINE int run_unknown_result(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 operation = la->instruction.form.operation;

	la->outcome.unknown = ALL_BITS;
	if (operation == V_UNKNOWN_TO_GENERAL)
		write_operand(la, instruction->reg % 16, instruction->size, unknown_value());
	else if (operation == V_UNKNOWN_FLAGS)
		forget_flags(la, ALL_FLAGS);
	else if (operation == V_UNKNOWN_COMPARISON && instruction->encoding == ENCODING_EVEX)
		AT(la->masks, instruction->reg) = unknown_value();
	else {
		/*
		 * The table does not give this instruction's element size, so its mask cannot be
		 * applied.
		 */
		instruction->mask = 0;
		write_vector_outcome(la, instruction->vector_size);
	}
	return 0;
}

INLINE int run_vector_operation(struct lookahead *la, __u64 operation)
{
	if (operation >= V_FIRST_SHUFFLE)
		return run_shuffle(la);
	if (operation >= V_FIRST_ELEMENTWISE)
		return run_elementwise(la);
	if (operation >= V_FIRST_PARALLEL)
		return run_parallel(la);
	if (operation >= V_UNKNOWN)
		return is_computed_float(&la->instruction) ? run_float(la) : run_unknown_result(la);
	if (operation == V_EXTRACT || operation == V_EXTRACT_TO_REG)
		return run_extract(la);
	if (operation == V_AES_ROUND)
		return run_aes_round(la);
	if (operation == V_TEST)
		return run_vector_test(la);
	if (operation == V_COMPARE_STRINGS)
		return run_compare_strings(la);
	return run_vector_move(la);
}

ROUTINE int run_vector(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 operation = la->instruction.form.operation;

	if (operation == V_ZERO_UPPER)
		return run_zero_upper(la);
	if (operation == V_MASK_OPERATION)
		return run_mask_operation(la);
	if (operation >= V_FROM_GENERAL && operation <= V_INSERT)
		return run_from_general(la);
	read_vector_operands(la);
	if (operation == V_SHIFT_IMMEDIATE)
		rewrite_immediate_shift(la);
	return run_vector_operation(la, la->instruction.form.operation);
}
