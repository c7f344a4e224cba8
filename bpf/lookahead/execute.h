/*
 * Runs micro-operations. Each is written once, for values that may be unknown. The common ones are
 * compiled a second time with nothing unknown, into a loop that makes no call.
 */
#pragma once

#include "arithmetic.h"
#include "blocks.h"
#include "shifts.h"

/* Older verifiers walk through every round, so this trades time to load against calls. */
#define ROUNDS 32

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
	return pinned(&la->cache.slots[FRESH(la->cursor)]);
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

/* Returns false if it takes WITH_UNKNOWNS. */
INLINE bool load(struct lookahead *la, struct value address, __u64 size, struct value *value,
		 enum mode mode)
{
	if (mode == WITH_UNKNOWNS) {
		load_bytes(la, address, size);
		*value = low_word(&la->transfer);
		return true;
	}
	__u64 position = opaque(take_shortcut(la, address.bits, size));

	if (rarely(position >= NO_LINE))
		return false;
	LOOKAHEAD_ON_ACCESS(la, address.bits, size, false);
	*value = known(*(unaligned_u64 *)pinned(&la->memory.pool[position]));
	return true;
}

INLINE bool store(struct lookahead *la, struct value address, __u64 size, __u64 spare,
		  struct value value, enum mode mode)
{
	if (mode == WITH_UNKNOWNS) {
		set_low_word(&la->transfer, value);
		store_bytes(la, address, size, ALL_BITS);
		return true;
	}
	__u64 position = opaque(take_shortcut(la, address.bits, size));

	if (rarely(position >= NO_LINE))
		return false;
	LOOKAHEAD_ON_ACCESS(la, address.bits, size, true);

	unaligned_u64 *word = pinned(&la->memory.pool[position]);

	*word = blend(ALL_BITS >> spare, value.bits, *word);
	return true;
}

INLINE struct value accessed_address(const struct lookahead *la, const struct uop *uop, __u64 code,
				     enum mode mode)
{
	if (code == UOP_PUSH)
		return value_add(get(la, uop->a, mode), known(-8));
	return code == UOP_POP ? get(la, uop->a, mode) : address_of(la, uop, mode);
}

/* `code` is a constant too. */
INLINE enum outcome run_access(struct lookahead *la, const struct uop *uop, __u64 code,
			       enum mode mode)
{
	struct value address = accessed_address(la, uop, code, mode), value;

	if (code == UOP_STORE)
		return store(la, address, uop->size, uop->spare, get(la, uop->to, mode), mode)
			       ? TO_NEXT_UOP
			       : DECLINED;
	if (code == UOP_PUSH)
		return store(la, address, 8, 0, operand_b(la, uop, mode), mode)
			       ? put(la, uop->a, address, mode)
			       : DECLINED;
	if (!load(la, address, code == UOP_POP ? 8 : uop->size, &value, mode))
		return DECLINED;
	if (code == UOP_LOAD)
		return put_result(la, uop, value, mode);
	put(la, uop->a, value_add(address, known(8)), mode);
	return put(la, uop->to, value, mode);
}

INLINE enum outcome run_any_access(struct lookahead *la, const struct uop *uop, __u64 code,
				   enum mode mode)
{
	if (opaque(code) == UOP_LOAD)
		return run_access(la, uop, UOP_LOAD, mode);
	if (opaque(code) == UOP_STORE)
		return run_access(la, uop, UOP_STORE, mode);
	if (opaque(code) == UOP_PUSH)
		return run_access(la, uop, UOP_PUSH, mode);
	return run_access(la, uop, UOP_POP, mode);
}

INLINE enum outcome end_block(struct lookahead *la, const struct uop *uop)
{
	la->last_ip = la->ip + uop->offset;
	la->ip = la->registers[BLOCK_END].bits;
	return TO_NEXT_BLOCK;
}

INLINE enum outcome jump(struct lookahead *la, const struct uop *uop, __u64 target, __u64 kind)
{
	end_block(la, uop);
	record_branch(la, la->last_ip, target, kind);
	la->ip = target;
	return TO_NEXT_BLOCK;
}

INLINE enum outcome run_end(struct lookahead *la, const struct uop *uop, __u64 code, enum mode mode)
{
	if (code == UOP_BRANCH) {
		/* Parity is seldom asked for, and takes long to work out. */
		if (mode == ALL_KNOWN &&
		    rarely(condition_of(uop->variant)->needs & (la->unknown_flags | FLAG_PARITY)))
			return DECLINED;

		struct value taken = mode == ALL_KNOWN ? known(look_up_condition(la, uop->variant))
						       : test_condition(la, uop->variant);

		if (taken.unknown)
			return end_trace(la, STOP_UNKNOWN_CONDITION);
		return taken.bits ? jump(la, uop, uop->immediate, BRANCH_CONDITIONAL)
				  : end_block(la, uop);
	}
	if (opaque(code) == UOP_JUMP) {
		struct value target = operand_b(la, uop, mode);

		return target.unknown ? end_trace(la, STOP_UNKNOWN_TARGET)
				      : jump(la, uop, target.bits, uop->variant);
	}
	if (opaque(code) == UOP_FALL_THROUGH)
		return end_block(la, uop);
	if (opaque(code) == UOP_MACHINE)
		return TO_CALLER;
	return mode == ALL_KNOWN ? DECLINED : end_trace(la, uop->variant);
}

/* Taking a register from itself gives the same whatever it holds. */
INLINE __u64 unless_cancelled(const struct uop *uop, __u64 subtracts)
{
	return ~(-subtracts & -is_equal(uop->a, uop->b));
}

INLINE struct value sum_of(struct lookahead *la, const struct uop *uop, struct value carry,
			   enum mode mode)
{
	struct value a = get(la, uop->a, mode), b = operand_b(la, uop, mode);

	a.unknown &= unless_cancelled(uop, uop->variant);
	b.unknown &= unless_cancelled(uop, uop->variant);
	return flagged_sum(la, a, b, carry, uop->variant, uop->spare);
}

INLINE struct value logic_of(struct lookahead *la, const struct uop *uop, __u64 code, enum mode mode)
{
	struct value a = get(la, uop->a, mode), b = operand_b(la, uop, mode), result;

	if (opaque(code) == UOP_AND) {
		result = value_and(a, b);
	} else if (opaque(code) == UOP_XOR) {
		result = value_xor(a, b);
		result.unknown &= unless_cancelled(uop, true);
	} else {
		result = value_or(a, b);
	}
	return flag_result(la, result, uop->spare, 0);
}

/* The order of the tests follows how often each operation runs. */
INLINE enum outcome run_computation(struct lookahead *la, const struct uop *uop, __u64 code,
				    enum mode mode)
{
	if (opaque(code) == UOP_MOVE)
		return put_result(la, uop, operand_b(la, uop, mode), mode);
	if (opaque(code) == UOP_SUM)
		return put(la, uop->to, sum_of(la, uop, known(0), mode), mode);
	if (opaque(code) == UOP_ADDRESS)
		return put_result(la, uop, address_of(la, uop, mode), mode);
	if (opaque(code) == UOP_EXTEND)
		return put_result(la, uop,
				  sign_extended(get(la, uop->b, mode),
						uop->variant | (uop->size / 2 & ~smear(uop->variant))),
				  mode);
	if (opaque(code) < UOP_FIRST_RARE)
		return put(la, uop->to, logic_of(la, uop, code, mode), mode);
	return DECLINED;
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
	__u64 adds_carry = 1 - is_nonzero(uop->code ^ UOP_SUM_WITH_CARRY);

	la->left = read_flag(la, FLAG_CARRY);

	struct value sum = sum_of(la, uop, masked(la->left, adds_carry), WITH_UNKNOWNS);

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
	case UOP_INVERT:
		return value_not(la->registers[uop->a]);
	case UOP_MULTIPLY:
		la->left = truncated(la->registers[uop->a], uop->size);
		la->right = truncated(operand_b(la, uop, WITH_UNKNOWNS), uop->size);
		multiply_operands(la, uop->size, true);
		return la->left;
	default:
		return run_sum_with_carry(la, uop);
	}
}

/* After an access that took no shortcut, and so may have ended the trace or changed its code. */
INLINE enum outcome finish_access(struct lookahead *la)
{
	const struct uop *uop = current_uop(la);

	if (rarely(la->stop != STOP_LENGTH))
		return end_trace(la, la->stop);
	/* A call still has to jump. Whatever else follows a store is another instruction. */
	if (!rarely(block_at(la, la->block)->epoch != la->epoch) || uop[1].offset == uop->offset)
		return TO_NEXT_UOP;
	leave_block(la, uop[1].offset);
	return TO_NEXT_BLOCK;
}

INLINE bool touches_unknown(const struct lookahead *la, const struct uop *uop)
{
	__u64 unknown = la->unknown_registers;

	return rarely(unknown) &&
	       (unknown >> uop->to % 64 | unknown >> uop->a % 64 | unknown >> uop->b % 64) & 1;
}

/* A load or store that is the first in its line, spans two, or involves something unknown. */
ROUTINE int run_slow_access(struct lookahead *la)
{
	if (!la)
		return TO_CALLER;
	const struct uop *uop = current_uop(la);

	if (!touches_unknown(la, uop)) {
		make_shortcut(la, accessed_address(la, uop, FRESH(uop->code), ALL_KNOWN).bits);
		uop = current_uop(la);
		if (run_any_access(la, uop, uop->code, ALL_KNOWN) == TO_NEXT_UOP)
			return TO_NEXT_UOP;
	}
	uop = current_uop(la);
	run_any_access(la, uop, uop->code, WITH_UNKNOWNS);
	return finish_access(la);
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

		write_vector(vector, from->words, from->unknown, uop->size, uop->spare);
		return TO_NEXT_UOP;
	}
	la->address = address_of(la, uop, WITH_UNKNOWNS);
	if (!la->address.unknown && take_shortcut(la, la->address.bits, 1) >= NO_LINE)
		make_shortcut(la, la->address.bits);

	__u64 position = opaque(take_shortcut(la, FRESH(la->address.bits), uop->size) | smear(la->address.unknown));
	unaligned_u64 *words = pool_word(&la->memory, position);

	if (position < NO_LINE && uop->code == UOP_VECTOR_LOAD) {
		LOOKAHEAD_ON_ACCESS(la, la->address.bits, uop->size, false);
		write_vector(vector, words, 0, uop->size, uop->spare);
	} else if (position < NO_LINE && uop->size == 16 && !(vector->unknown & 0xffff)) {
		LOOKAHEAD_ON_ACCESS(la, la->address.bits, uop->size, true);
		words[0] = vector->words[0], words[1] = vector->words[1];
	} else if (FRESH(uop->code) == UOP_VECTOR_LOAD) {
		load_bytes(la, la->address, uop->size);
		write_vector(vector, la->transfer.words, la->transfer.unknown, uop->size, uop->spare);
	} else {
		copy_vector(&la->transfer, vector);
		store_bytes(la, la->address, uop->size, ALL_BITS);
	}
	return finish_access(la);
}

/* Any micro-operation that does not access memory. */
ROUTINE int run_slow_uop(struct lookahead *la)
{
	if (!la)
		return TO_CALLER;
	const struct uop *uop = current_uop(la);
	__u64 code = uop->code;

	if (code == UOP_MERGE)
		return put(la, uop->to, merged(la->registers[uop->a], la->registers[uop->b], uop->size, uop->variant), WITH_UNKNOWNS);
	if (code >= UOP_FIRST_RARE)
		return put_result(la, uop, rare_result(la, uop), WITH_UNKNOWNS);
	if (code < UOP_LOAD)
		return run_end(la, uop, code, WITH_UNKNOWNS);
	return run_computation(la, uop, code, WITH_UNKNOWNS);
}

INLINE enum outcome run_uop(struct lookahead *la)
{
	const struct uop *uop = current_uop(la);
	__u64 code = uop->code;
	enum outcome outcome;

	if (touches_unknown(la, uop))
		outcome = DECLINED;
	else if (opaque(code) > UOP_POP)
		outcome = run_computation(la, uop, code, ALL_KNOWN);
	else if (opaque(code) >= UOP_LOAD)
		outcome = run_any_access(la, uop, code, ALL_KNOWN);
	else
		outcome = run_end(la, uop, code, ALL_KNOWN);
	if (!rarely(outcome == DECLINED))
		return outcome;
	code = current_uop(la)->code;
	if (code >= UOP_LOAD && code <= UOP_POP)
		return run_slow_access(la);
	return code < UOP_FIRST_VECTOR ? run_slow_uop(la) : run_vector_uop(la);
}

/* Runs some micro-operations. Returns false if it stopped because it could not go on. */
ROUTINE int run_uops(struct lookahead *la)
{
	if (!la || (!la->cursor && !enter_block(la)))
		return false;
	NO_UNROLL
	for (int round = 0; round < ROUNDS; round++) {
		enum outcome outcome = run_uop(la);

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

	la->address = address_of(la, uop, WITH_UNKNOWNS);
	la->next_ip = la->registers[BLOCK_END].bits;
	machine_run(la, uop + 1);
	if (la->stop != STOP_LENGTH) {
		end_trace(la, la->stop);
		return;
	}
	la->last_ip = la->ip + uop->offset;
	la->ip = la->next_ip;
	la->cursor = 0;
}
