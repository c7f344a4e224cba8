/* Runs micro-operations. The common ones run in one loop, without a call. */
#pragma once

#include "arithmetic.h"
#include "blocks.h"
#include "shifts.h"

/* The verifier walks through every round, so this trades time to load against calls. */
#define ROUNDS 16

enum outcome {
	TO_NEXT_UOP,
	TO_NEXT_BLOCK,
	TO_CALLER, /* The trace has ended, or the cursor is at a UOP_MACHINE. */
};

INLINE struct value operand_a(const struct lookahead *la, const struct uop *uop)
{
	return la->registers[uop->a];
}

INLINE struct value operand_b(const struct lookahead *la, const struct uop *uop)
{
	return (struct value){la->registers[uop->b].bits + uop->immediate,
			      la->registers[uop->b].unknown};
}

INLINE struct value address_of(const struct lookahead *la, const struct uop *uop)
{
	struct value index = la->registers[uop->b];
	__u64 scale = uop->variant % 4;

	return value_add(operand_a(la, uop), (struct value){(index.bits << scale) + uop->immediate,
							    index.unknown << scale});
}

INLINE enum outcome end_trace_at(struct lookahead *la, const struct uop *uop)
{
	leave_block(la, uop->offset);
	return TO_CALLER;
}

/* After an access that took no shortcut, and so may have ended the trace or changed its code. */
INLINE enum outcome finish_access(struct lookahead *la, const struct uop *uop)
{
	if (rarely(la->stop != STOP_LENGTH))
		return end_trace_at(la, uop);
	if (!rarely(block_at(la, la->block)->epoch != la->epoch))
		return TO_NEXT_UOP;

	/* A call still has to jump. Whatever else follows a store is another instruction. */
	if (uop[1].offset == uop->offset)
		return TO_NEXT_UOP;
	leave_block(la, uop[1].offset);
	return TO_NEXT_BLOCK;
}

INLINE void load_known(struct lookahead *la, const struct uop *uop, __u64 position)
{
	__u64 bits = *pool_word(&la->memory, position) & size_mask(uop->size);

	la->registers[uop->a].bits += uop->step;
	la->registers[uop->to] = known(bits);
}

INLINE void store_known(struct lookahead *la, const struct uop *uop, __u64 position)
{
	unaligned_u64 *word = pool_word(&la->memory, position);

	*word = blend(size_mask(uop->size), la->registers[uop->to].bits, *word);
	la->registers[uop->a].bits += uop->step;
}

/* Returns whether there was a shortcut at `position`, and nothing unknown to store. */
INLINE bool access_known(struct lookahead *la, const struct uop *uop, __u64 address, __u64 position)
{
	if (rarely(position >= NO_LINE))
		return false;
	if (uop->code == UOP_LOAD) {
		LOOKAHEAD_ON_ACCESS(la, address, uop->size, false);
		load_known(la, uop, position);
		return true;
	}
	if (rarely(la->registers[uop->to].unknown))
		return false;
	LOOKAHEAD_ON_ACCESS(la, address, uop->size, true);
	store_known(la, uop, position);
	return true;
}

INLINE const struct uop *current_uop(struct lookahead *la)
{
	return uop_at(la, FRESH(la->cursor));
}

/* A load or store that is the first in its line, spans two, or involves something unknown. */
ROUTINE int access_slowly(struct lookahead *la)
{
	if (!la)
		return TO_CALLER;
	const struct uop *uop = current_uop(la);

	la->address = address_of(la, uop);
	if (access_known(la, uop, la->address.bits, make_shortcut(la, la->address, uop->size)))
		return TO_NEXT_UOP;
	if (FRESH(uop->code) == UOP_LOAD) {
		load_bytes(la, la->address, uop->size);
	} else {
		set_low_word(&la->transfer, la->registers[uop->to]);
		store_bytes(la, la->address, uop->size, ALL_BITS);
	}
	if (FRESH(uop->step))
		la->registers[uop->a] = value_add(operand_a(la, uop), known(uop->step));
	if (FRESH(uop->code) == UOP_LOAD)
		la->registers[uop->to] = truncated(low_word(&la->transfer), uop->size);
	return finish_access(la, uop);
}

/* Writes `size` bytes, a multiple of 8, and zeros after them up to `replaced`: 16 or all. */
INLINE void write_vector(struct vector *to, const unaligned_u64 *words, __u64 unknown, __u64 size,
			 __u64 replaced)
{
	__u64 written = low_bits(size);

	for (int i = 0; i < VECTOR_WORDS && (i < 2 || replaced > 16); i++)
		to->words[i] = words[i] & -opaque(written >> 8 * i & 1);
	to->unknown = blend(low_bits(replaced), unknown & written, to->unknown);
}

ROUTINE int run_vector_uop(struct lookahead *la)
{
	if (!la)
		return TO_CALLER;
	const struct uop *uop = current_uop(la);
	struct vector *vector = &AT(la->vectors, uop->to);

	if (uop->code == UOP_VECTOR_MOVE) {
		const struct vector *from = &AT(la->vectors, uop->b);

		write_vector(vector, from->words, from->unknown, uop->size, uop->step);
		return TO_NEXT_UOP;
	}
	la->address = address_of(la, uop);

	__u64 position = opaque(make_shortcut(la, la->address, uop->size));
	unaligned_u64 *words = pool_word(&la->memory, position);

	if (position < NO_LINE && uop->code == UOP_VECTOR_LOAD) {
		LOOKAHEAD_ON_ACCESS(la, la->address.bits, uop->size, false);
		write_vector(vector, words, 0, uop->size, uop->step);
	} else if (position < NO_LINE && uop->size == 16 && !(vector->unknown & 0xffff)) {
		LOOKAHEAD_ON_ACCESS(la, la->address.bits, uop->size, true);
		words[0] = vector->words[0], words[1] = vector->words[1];
	} else if (FRESH(uop->code) == UOP_VECTOR_LOAD) {
		load_bytes(la, la->address, uop->size);
		write_vector(vector, la->transfer.words, la->transfer.unknown, uop->size, uop->step);
	} else {
		copy_vector(&la->transfer, vector);
		store_bytes(la, la->address, uop->size, ALL_BITS);
	}
	return finish_access(la, uop);
}

INLINE struct value run_shift(struct lookahead *la, const struct uop *uop)
{
	struct value count = masked_count(operand_b(la, uop), uop->size);
	bool sets_flags = uop->code == UOP_SHIFT;

	if (rarely(count.unknown)) {
		forget_flags(la, sets_flags * ALL_FLAGS);
		return unknown_value();
	}
	la->left = truncated(operand_a(la, uop), uop->size);
	la->result = shifted(la->left, count.bits, uop->variant, uop->size);
	if (sets_flags && count.bits)
		set_shift_flags(la, count.bits, FRESH(uop->variant), uop->size);
	return la->result;
}

INLINE struct value run_sum_with_carry(struct lookahead *la, const struct uop *uop)
{
	__u64 adds_carry = 1 - is_nonzero(uop->code ^ UOP_SUM_WITH_CARRY);

	la->left = read_flag(la, FLAG_CARRY);

	struct value sum = flagged_sum(la, operand_a(la, uop), operand_b(la, uop),
				       masked(la->left, adds_carry), uop->variant, uop->size);

	if (!adds_carry)
		set_flag(la, FLAG_CARRY, la->left);
	return sum;
}

INLINE struct value rare_result(struct lookahead *la, const struct uop *uop)
{
	switch (uop->code) {
	case UOP_SHIFT:
	case UOP_QUIET_SHIFT:
		return run_shift(la, uop);
	case UOP_SELECT:
		return choose(test_condition(la, uop->variant), operand_b(la, uop),
			      operand_a(la, uop));
	case UOP_TEST_CONDITION:
		return test_condition(la, uop->variant);
	case UOP_INVERT:
		return value_not(operand_a(la, uop));
	case UOP_MULTIPLY:
		la->left = truncated(operand_a(la, uop), uop->size);
		la->right = truncated(operand_b(la, uop), uop->size);
		multiply_operands(la, uop->size, true);
		return la->left;
	default:
		return run_sum_with_carry(la, uop);
	}
}

ROUTINE int run_rare_uop(struct lookahead *la)
{
	if (!la)
		return TO_CALLER;
	const struct uop *uop = current_uop(la);

	la->registers[uop->to] =
		uop->code == UOP_MERGE
			? merged(operand_a(la, uop), operand_b(la, uop), uop->size, uop->variant)
			: truncated(rare_result(la, uop), uop->size);
	return TO_NEXT_UOP;
}

/* The end of a block that is also the end of the trace. */
ROUTINE int run_last_end(struct lookahead *la)
{
	if (!la)
		return TO_CALLER;
	const struct uop *uop = current_uop(la);

	if (uop->code == UOP_STOP)
		stop_trace(la, uop->variant);
	else
		stop_trace(la, uop->code == UOP_JUMP ? STOP_UNKNOWN_TARGET : STOP_UNKNOWN_CONDITION);
	return end_trace_at(la, uop);
}

INLINE enum outcome run_end(struct lookahead *la, const struct uop *uop, __u64 code)
{
	struct value taken = known(code), target = operand_b(la, uop);
	__u64 kind = uop->variant;

	if (code == UOP_BRANCH) {
		taken = test_condition(la, uop->variant);
		kind = BRANCH_CONDITIONAL;
	}
	if (rarely(opaque(code) > UOP_BRANCH))
		return opaque(code) == UOP_MACHINE ? TO_CALLER : run_last_end(la);
	if (rarely(taken.unknown | (target.unknown & -taken.bits)))
		return run_last_end(la);
	la->last_ip = la->ip + uop->offset;
	la->ip += uop->step;
	if (taken.bits) {
		record_branch(la, la->last_ip, target.bits, kind);
		la->ip = target.bits;
	}
	return TO_NEXT_BLOCK;
}

INLINE struct value logic_result(const struct lookahead *la, const struct uop *uop, __u64 code)
{
	struct value a = operand_a(la, uop), b = operand_b(la, uop);

	if (code == UOP_AND)
		return value_and(a, b);
	return opaque(code) == UOP_XOR ? value_xor(a, b) : value_or(a, b);
}

/* The order of the tests follows how often each operation runs. */
INLINE enum outcome run_uop(struct lookahead *la, const struct uop *uop)
{
	__u64 code = uop->code;
	struct value result;

	if (code <= UOP_STORE) {
		if (opaque(code) < UOP_LOAD)
			return run_end(la, uop, code);
		struct value address = address_of(la, uop);

		return access_known(la, uop, address.bits, take_shortcut(la, address, uop->size))
			       ? TO_NEXT_UOP
			       : access_slowly(la);
	}
	if (opaque(code) == UOP_MOVE)
		result = truncated(sign_extended(operand_b(la, uop), 8 - uop->variant / 8), uop->size);
	else if (opaque(code) == UOP_SUM)
		result = flagged_sum(la, operand_a(la, uop), operand_b(la, uop), known(0),
				     uop->variant, uop->size);
	else if (opaque(code) == UOP_ADDRESS)
		result = truncated(address_of(la, uop), uop->size);
	else if (opaque(code) < UOP_FIRST_RARE)
		result = flag_result(la, logic_result(la, uop, code), uop->size, 0);
	else
		return code < UOP_FIRST_VECTOR ? run_rare_uop(la) : run_vector_uop(la);
	la->registers[uop->to] = result;
	return TO_NEXT_UOP;
}

/* Runs some micro-operations. Returns false if it stopped because it could not go on. */
ROUTINE int run_uops(struct lookahead *la)
{
	if (!la || (!la->cursor && !enter_block(la)))
		return false;
	NO_UNROLL
	for (int round = 0; round < ROUNDS; round++) {
		enum outcome outcome = run_uop(la, current_uop(la));

		if (outcome == TO_NEXT_UOP)
			FRESH(la->cursor)++;
		else if (outcome == TO_CALLER || !enter_block(la))
			return false;
	}
	return true;
}

/* Not part of run_uops(), so that the machine's routines may call one level deeper. */
INLINE void run_machine_uop(struct lookahead *la)
{
	const struct uop *uop = current_uop(la);

	la->address = address_of(la, uop);
	la->next_ip = la->ip + uop->step;
	machine_run(la, uop + 1);
	if (la->stop != STOP_LENGTH) {
		end_trace_at(la, uop);
		return;
	}
	la->last_ip = la->ip + uop->offset;
	la->ip = la->next_ip;
	la->cursor = 0;
}
