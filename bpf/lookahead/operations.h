/*
 * What the micro-operations on general registers do. Each is written once, for values that may be
 * unknown, and the common ones are compiled a second time with nothing unknown. A CPU cannot
 * foresee which comes next, and a wrong guess costs as much as a hundred instructions. So they fall
 * into a few kinds, and within a kind they compute where they could have branched.
 */
#pragma once

#include "arithmetic.h"
#include "blocks.h"
#include "shifts.h"

/* Always a constant. With ALL_KNOWN, an operation changes nothing unless it can finish. */
enum mode {
	ALL_KNOWN,
	WITH_UNKNOWNS
};

enum outcome {
	TO_NEXT_UOP,
	TO_NEXT_BLOCK,
	TO_CALLER, /* The trace has ended, or the cursor is at a UOP_MACHINE. */
	DECLINED,  /* It takes WITH_UNKNOWNS. */
};

INLINE const struct uop *current_uop(struct lookahead *la)
{
	return uop_at(la, FRESH(la->cursor));
}

INLINE struct value get(const struct lookahead *la, __u8 number, enum mode mode)
{
	return mode == ALL_KNOWN ? known(la->registers[number].bits) : la->registers[number];
}

INLINE enum outcome put(struct lookahead *la, __u8 number, struct value value, enum mode mode)
{
	if (mode == ALL_KNOWN)
		la->registers[number].bits = value.bits;
	else
		set_register(la, number, value);
	return TO_NEXT_UOP;
}

INLINE enum outcome put_result(struct lookahead *la, const struct uop *uop, struct value value,
			       enum mode mode)
{
	return put(la, uop->to, masked(value, ALL_BITS >> uop->spare), mode);
}

INLINE struct value operand_b(const struct lookahead *la, const struct uop *uop, enum mode mode)
{
	struct value b = get(la, uop->b, mode);

	return (struct value){b.bits + uop->immediate, b.unknown};
}

INLINE struct value address_of(const struct lookahead *la, const struct uop *uop, enum mode mode)
{
	struct value index = get(la, uop->b, mode);

	return value_add(get(la, uop->a, mode),
			 (struct value){(index.bits << uop->variant) + uop->immediate,
					index.unknown << uop->variant});
}

INLINE enum outcome end_trace(struct lookahead *la, enum stop_reason reason)
{
	stop_trace(la, reason);
	leave_block(la, current_uop(la)->offset);
	return TO_CALLER;
}

/* What tells the common operations apart, as masks and numbers to compute with. */
TABLE struct recipe {
	__s64 stores;
	__s64 before, step; /* Added to the address, and then to A. */
	__s64 inverts;
	/* Since a + b is (a ^ b) + 2 * (a & b), sums and logic differ only in these two factors. */
	__s64 differing;
	__u8 common;
	__u8 extends, subtracts;
	__u8 flags; /* Those that it takes from the result. If any, it clears the rest. */
} LINE_ALIGNED recipes[32] = {
	[UOP_STORE] = {.stores = -1},
	[UOP_POP] = {.step = 8},
	[UOP_PUSH] = {.stores = -1, .before = -8, .step = -8},
	[UOP_MOVE] = {.differing = -1},
	[UOP_EXTEND] = {.differing = -1, .extends = 63},
	[UOP_ADDRESS] = {.differing = -1, .common = 2},
	[UOP_INVERT] = {.differing = -1, .inverts = -1},
	[UOP_ADD] = {.differing = -1, .common = 2, .flags = ALL_FLAGS},
	[UOP_SUBTRACT] =
		{.differing = -1, .common = 2, .inverts = -1, .subtracts = 1, .flags = ALL_FLAGS},
	[UOP_AND] = {.common = 1, .flags = RESULT_FLAGS},
	[UOP_OR] = {.differing = -1, .common = 1, .flags = RESULT_FLAGS},
	[UOP_XOR] = {.differing = -1, .flags = RESULT_FLAGS},
};

INLINE const struct recipe *recipe_of(const struct uop *uop)
{
	return pinned(&AT(recipes, uop->code));
}

INLINE struct value accessed_address(const struct lookahead *la, const struct uop *uop,
				     const struct recipe *recipe, enum mode mode)
{
	return value_add(address_of(la, uop, mode), known(recipe->before));
}

/* Stores `value` if the operation is a store, and otherwise replaces it with what is loaded. */
INLINE bool transfer(struct lookahead *la, const struct uop *uop, const struct recipe *recipe,
		     struct value *value, enum mode mode)
{
	struct value address = accessed_address(la, uop, recipe, mode);
	__u64 stores = recipe->stores, mask = ALL_BITS >> uop->spare;

	if (mode == WITH_UNKNOWNS && stores) {
		set_low_word(&la->transfer, *value);
		store_bytes(la, address, uop->size, ALL_BITS);
	} else if (mode == WITH_UNKNOWNS) {
		load_bytes(la, address, uop->size);
		*value = masked(low_word(&la->transfer), mask);
	} else {
		__u64 position = opaque(take_shortcut(la, address.bits, uop->size));

		if (rarely(position >= NO_LINE))
			return false;
		LOOKAHEAD_ON_ACCESS(la, address.bits, uop->size, stores & 1);

		unaligned_u64 *cell = pinned(&la->memory.pool[position]);
		__u64 word = *cell;

		__u64 stored = blend(mask & stores, value->bits, word);

		*cell = stored;
		LOOKAHEAD_ON_STORE(la, la->ip + uop->offset, address.bits, uop->size, word, stored);
		value->bits = word & mask;
	}
	return true;
}

INLINE enum outcome run_access(struct lookahead *la, const struct uop *uop, enum mode mode)
{
	struct value value = get(la, uop->to, mode);
	const struct recipe *recipe = recipe_of(uop);

	if (!transfer(la, uop, recipe, &value, mode))
		return DECLINED;
	if (mode == ALL_KNOWN || recipe->step)
		put(la, uop->a, value_add(get(la, uop->a, mode), known(recipe->step)), mode);
	return put(la, blend(recipe->stores, DISCARDED, uop->to), value, mode);
}

INLINE enum outcome run_end(struct lookahead *la, const struct uop *uop, enum mode mode)
{
	__u64 code = uop->code, is_conditional = -(code / UOP_BRANCH);

	if (rarely(opaque(code) > UOP_BRANCH)) {
		if (code == UOP_MACHINE)
			return TO_CALLER;
		return mode == ALL_KNOWN ? DECLINED : end_trace(la, uop->variant);
	}
	/* Parity is seldom asked for, and takes long to work out. */
	if (mode == ALL_KNOWN && rarely(condition_of(uop->variant)->needs & is_conditional &
					(la->unknown_flags | FLAG_PARITY)))
		return DECLINED;

	struct value holds = mode == ALL_KNOWN ? known(look_up_condition(la, uop->variant))
					       : test_condition(la, uop->variant);
	struct value target = operand_b(la, uop, mode);

	if (holds.unknown & is_conditional)
		return end_trace(la, STOP_UNKNOWN_CONDITION);
	if (target.unknown)
		return end_trace(la, STOP_UNKNOWN_TARGET);
	la->last_ip = la->ip + uop->offset;
	la->ip = la->registers[BLOCK_END].bits;
	if (opaque(blend(is_conditional, holds.bits, code))) {
		record_branch(la, la->last_ip, target.bits,
			      blend(is_conditional, BRANCH_CONDITIONAL, uop->variant));
		la->ip = target.bits;
	}
	return TO_NEXT_BLOCK;
}

/* Taking a register from itself gives the same whatever it holds. */
INLINE __u64 unless_cancelled(const struct uop *uop)
{
	return is_equal(uop->a, uop->b) - 1;
}

INLINE __u64 unknown_result(const struct uop *uop, struct value a, struct value b)
{
	switch (uop->code) {
	case UOP_AND:
		return value_and(a, b).unknown;
	case UOP_OR:
		return value_or(a, b).unknown;
	case UOP_XOR:
		return value_xor(a, b).unknown & unless_cancelled(uop);
	case UOP_SUBTRACT:
		return value_add(a, b).unknown & unless_cancelled(uop);
	case UOP_ADD:
	case UOP_ADDRESS:
		return value_add(a, b).unknown;
	default:
		return b.unknown;
	}
}

/* Moves, sums and logic. */
INLINE enum outcome run_computation(struct lookahead *la, const struct uop *uop, enum mode mode)
{
	const struct recipe *recipe = recipe_of(uop);
	struct value a = get(la, uop->a, mode), b = get(la, uop->b, mode);
	__u64 left = uop->variant, right = left & recipe->extends, spare = uop->spare;

	b.bits = (((__s64)(b.bits << left) >> right) + uop->immediate) ^ recipe->inverts;
	b.unknown = (__s64)(b.unknown << left) >> right;

	__u64 subtracts = recipe->subtracts;
	__u64 bits = ((a.bits ^ b.bits) & recipe->differing) + (a.bits & b.bits) * recipe->common +
		     subtracts;
	struct value result = {bits, mode == ALL_KNOWN ? 0 : unknown_result(uop, a, b)};

	if (!recipe->flags)
		return put_result(la, uop, result, mode);

	__u64 carries = carry_flags(sum_carries(a.bits, b.bits, bits) << spare, subtracts);

	result = flag_result(la, result, spare, recipe->flags & ~RESULT_FLAGS);
	la->flags |= carries & recipe->flags;
	return put(la, uop->to, result, mode);
}

INLINE struct value run_shift(struct lookahead *la, const struct uop *uop)
{
	struct value count = masked_count(operand_b(la, uop, WITH_UNKNOWNS), uop->size);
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

INLINE struct value run_sum_with_carry(struct lookahead *la, const struct uop *uop)
{
	__u64 adds_carry = is_equal(uop->code, UOP_SUM_WITH_CARRY);

	la->left = read_flag(la, FLAG_CARRY);

	struct value a = la->registers[uop->a], b = operand_b(la, uop, WITH_UNKNOWNS);
	__u64 counts = unless_cancelled(uop) | (uop->variant - 1ULL);
	struct value sum = flagged_sum(la, masked(a, counts), masked(b, counts),
				       masked(la->left, adds_carry), uop->variant, uop->spare);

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
		return choose(test_condition(la, uop->variant), operand_b(la, uop, WITH_UNKNOWNS),
			      la->registers[uop->a]);
	case UOP_TEST_CONDITION:
		return test_condition(la, uop->variant);
	case UOP_MULTIPLY:
		la->left = truncated(la->registers[uop->a], uop->size);
		la->right = truncated(operand_b(la, uop, WITH_UNKNOWNS), uop->size);
		multiply_operands(la, uop->size, true);
		return la->left;
	default:
		return run_sum_with_carry(la, uop);
	}
}
