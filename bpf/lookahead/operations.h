/*
 * The slow path: what each micro-operation on general registers does to values of which any bit may
 * be unknown.
 */
#pragma once

#include "arithmetic.h"
#include "blocks.h"
#include "quiet.h"
#include "shifts.h"

INLINE const struct uop *current_uop(struct lookahead *la)
{
	return uop_at(la, FRESH(la->cursor));
}

INLINE struct value operand_b(const struct lookahead *la, const struct uop *uop)
{
	struct value b = la->registers[uop->b];

	return (struct value){b.bits + uop->immediate, b.unknown};
}

INLINE struct value address_of(const struct lookahead *la, const struct uop *uop)
{
	struct value index = la->registers[uop->b];

	return value_add(la->registers[uop->a],
			 (struct value){(index.bits << uop->variant) + uop->immediate,
					index.unknown << uop->variant});
}

INLINE enum outcome end_trace(struct lookahead *la, enum stop_reason reason)
{
	stop_trace(la, reason);
	leave_block(la, current_uop(la)->offset);
	return TO_CALLER;
}

/* Follows each access on the slow path, which may have ended the trace or changed its code. */
ROUTINE int finish_access(struct lookahead *la)
{
	if (!la)
		return TO_CALLER;
	if (la->stop != STOP_LENGTH)
		return end_trace(la, la->stop);
	if (!la->has_changed_code)
		return TO_NEXT_UOP;
	forget_blocks(la);

	__u64 later = block_at(la, la->block)->starts & ~low_bits(current_uop(la)->offset + 1);

	/*
	 * The rest of the block may be stale, so leave it after this instruction. If this is its
	 * last one, it must still finish: a call has yet to jump.
	 */
	if (!later || !FETCHES_STORED_CODE_AT_ONCE)
		return TO_NEXT_UOP;
	leave_block(la, count_ones(below_lowest(later)));
	return TO_NEXT_BLOCK;
}

/* Loads and stores, and the first half of calls and returns. */
ROUTINE int run_access(struct lookahead *la)
{
	if (!la)
		return TO_CALLER;
	const struct uop *uop = current_uop(la);
	__u64 code = uop->code;

	if (!HAS_STACK_UOPS || code <= UOP_STORE) {
		la->address = address_of(la, uop);
		la->left = la->registers[uop->to];
	} else if (code == UOP_POP || code == UOP_RETURN) {
		la->address = la->registers[uop->b];
		set_register(la, STACK_POINTER, value_add(la->address, known(8 + uop->immediate)));
	} else {
		la->address = value_add(la->registers[STACK_POINTER], known(-8));
		la->result = operand_b(la, uop);
		la->left = code == UOP_CALL ? la->registers[BLOCK_END] : la->result;
		set_register(la, STACK_POINTER, la->address);
	}
	IN_ORDER();
	if (uop_stores(FRESH(uop->code))) {
		set_low_word(&la->transfer, la->left);
		store_bytes(la, la->address, uop->size, ALL_BITS);
	} else {
		load_bytes(la, la->address, uop->size);
		la->result = truncated(low_word(&la->transfer), uop->size);
		set_register(la, uop->to, la->result);
	}
	return finish_access(la);
}

/* Ends a block. For a call or a return, run_access() has left the target in la->result. */
ROUTINE int run_end(struct lookahead *la)
{
	if (!la)
		return TO_CALLER;
	const struct uop *uop = current_uop(la);
	__u64 kind = uop->variant;
	struct value target = uop->code >= UOP_JUMP ? operand_b(la, uop) : la->result;
	struct value is_taken = known(uop->code != UOP_FALL_THROUGH);

	if (uop->code == UOP_BRANCH) {
		is_taken = test_condition(la, uop->variant);
		kind = BRANCH_CONDITIONAL;
	}
	if (HAS_QUIET_UOPS && is_branch_on_bits(uop->code)) {
		is_taken = test_bits(uop, la->registers[uop->a]);
		kind = BRANCH_CONDITIONAL;
	}
	if (is_taken.unknown)
		return end_trace(la, STOP_UNKNOWN_CONDITION);
	if (target.unknown)
		return end_trace(la, STOP_UNKNOWN_TARGET);
	la->last_ip = la->ip + uop->offset;
	la->ip = la->registers[BLOCK_END].bits;
	if (is_taken.bits) {
		record_branch(la, la->last_ip, target.bits, kind);
		la->ip = target.bits;
	}
	return TO_NEXT_BLOCK;
}

/*
 * Returns a mask for the operands, which is 0 if both are the same register. Subtracting a register
 * from itself, or xor with itself, gives a known result whatever it holds.
 */
INLINE __u64 unless_cancelled(const struct uop *uop)
{
	return is_equal(uop->a, uop->b) - 1;
}

INLINE struct value run_logic(struct lookahead *la, const struct uop *uop)
{
	struct value a = la->registers[uop->a], b = operand_b(la, uop);

	if (uop->code == UOP_XOR)
		a = masked(value_xor(a, b), unless_cancelled(uop));
	else
		a = uop->code == UOP_AND ? value_and(a, b) : value_or(a, b);
	return flag_result(la, a, uop->excess, 0);
}

INLINE struct value run_shift(struct lookahead *la, const struct uop *uop)
{
	struct value count = masked_count(operand_b(la, uop), uop->size);
	bool sets_flags = uop->code == UOP_SHIFT;

	if (rarely(count.unknown)) {
		forget_flags(la, sets_flags * ALL_FLAGS);
		return unknown_value();
	}
	la->left = truncated(la->registers[uop->a], uop->size);
	la->result = shifted(la->left, count.bits, uop->variant, uop->size);
	if (sets_flags && count.bits)
		set_shift_flags(la, count.bits, FRESH(uop->variant), uop->size);
	return la->result;
}

INLINE struct value run_sum(struct lookahead *la, const struct uop *uop)
{
	la->left = read_flag(la, FLAG_CARRY);

	struct value a = la->registers[uop->a], b = operand_b(la, uop);
	__u64 counts = unless_cancelled(uop) | (uop->variant - 1ULL);
	struct value carry = masked(la->left, is_equal(uop->code, UOP_SUM_WITH_CARRY));
	struct value sum = flagged_sum(la, masked(a, counts), masked(b, counts), carry,
				       uop->variant, uop->excess);

	if (FRESH(uop->code) == UOP_SUM_KEEPING_CARRY)
		set_flag(la, FLAG_CARRY, la->left);
	return sum;
}

INLINE struct value compute(struct lookahead *la, const struct uop *uop)
{
	switch (uop->code) {
	case UOP_MOVE:
		return operand_b(la, uop);
	case UOP_INVERT:
		return value_not(operand_b(la, uop));
	case UOP_EXTEND:
		return sign_extended(la->registers[uop->b], 8 - uop->variant / 8);
	case UOP_ADDRESS:
		return address_of(la, uop);
	case UOP_AND:
	case UOP_OR:
	case UOP_XOR:
		return run_logic(la, uop);
	case UOP_SHIFT:
	case UOP_QUIET_SHIFT:
		return run_shift(la, uop);
	case UOP_SELECT:
		return choose(test_condition(la, uop->variant), operand_b(la, uop),
			      la->registers[uop->a]);
	case UOP_MULTIPLY:
		la->left = truncated(la->registers[uop->a], uop->size);
		la->right = truncated(operand_b(la, uop), uop->size);
		multiply_operands(la, uop->size, true);
		return la->left;
	default:
		return run_sum(la, uop);
	}
}

ROUTINE int run_computation(struct lookahead *la)
{
	if (!la)
		return TO_CALLER;
	const struct uop *uop = current_uop(la);
	struct value result;

	if (uop->code == UOP_MERGE)
		result = merged(la->registers[uop->a], la->registers[uop->b], uop->size,
				uop->variant);
	else
		result = masked(compute(la, uop), ALL_BITS >> uop->excess);
	set_register(la, uop->to, result);
	return TO_NEXT_UOP;
}

ROUTINE int run_quiet_uop(struct lookahead *la)
{
	if (!la)
		return TO_CALLER;
	const struct uop *uop = current_uop(la);
	struct value a = la->registers[uop->a], b = la->registers[uop->b];

	if (uop->code >= UOP_INVERT_CARRY)
		change_flags(la, uop, a);
	else
		set_register(la, uop->to,
			     masked(quiet_result(uop, uop->code, a, b), ALL_BITS >> uop->excess));
	return TO_NEXT_UOP;
}
