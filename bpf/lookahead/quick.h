/*
 * The quick path: the common instructions, decoded once in a trace and run on known values alone.
 * Whatever it declines, it leaves untouched for the general path of step.h.
 */
#pragma once

#include "quick_decode.h"

/* Older verifiers walk through every round, so this trades time to load against calls. */
#define QUICK_ROUNDS 24

/* An operand is reached by its offset in the state, which the verifier is told is below this. */
#define OPERAND_REACH (2 * POOL_SIZE)
_Static_assert(offsetof(struct lookahead, memory.pool) + POOL_SIZE <= OPERAND_REACH,
	       "out of reach");
_Static_assert(sizeof(struct lookahead) >= OPERAND_REACH + 8, "the reach exceeds the state");

TABLE __u64 byte_masks[16] = {[1] = 0xff, [2] = 0xffff, [4] = 0xffffffff, [8] = ALL_BITS};

INLINE bool touches_unknown(const struct lookahead *la, const struct quick_instruction *quick)
{
	__u64 unknown = la->unknown_registers;

	if (!rarely(unknown | (la->unknown_flags & quick->action.needs)))
		return false;
	unknown = unknown >> quick->base % 32 | unknown >> quick->index % 32 | unknown >> RSP |
		  unknown >> quick->destination % 32 | unknown >> quick->source % 32;
	return (unknown & 1) | (la->unknown_flags & quick->action.needs);
}

INLINE __u64 quick_address(const struct lookahead *la, const struct quick_instruction *quick)
{
	return AT(la->registers, quick->base) +
	       (AT(la->registers, quick->index) << quick->scale % 4) + quick->displacement;
}

/* ZF and SF of a result that is aligned to the left. */
INLINE __u64 aligned_result_flags(__u64 result)
{
	return (is_nonzero(result) ^ 1) * FLAG_ZERO | (result >> 63) * FLAG_SIGN;
}

INLINE __u64 finish_result(struct lookahead *la, __u64 aligned, __u64 spare, __u64 other_flags)
{
	la->flags = aligned_result_flags(aligned) | other_flags;
	la->unknown_flags = 0;
	la->parity_byte = aligned >> spare;
	return aligned >> spare;
}

INLINE __u64 quick_sum(struct lookahead *la, __u64 a, __u64 b, __u64 subtracts, __u64 size)
{
	__u64 spare = spare_bits(size);

	a <<= spare;
	b = b << spare ^ -subtracts;

	__u64 sum = a + b + subtracts;

	return finish_result(la, sum, spare,
			     carry_flags(sum_carries(a, b, sum)) ^ subtracts * FLAG_CARRY);
}

INLINE __u64 quick_logic(struct lookahead *la, __u64 a, __u64 b, __u64 logic, __u64 size)
{
	__u64 result = (a & b & -(logic & LOGIC_AND)) | ((a ^ b) & -opaque(logic / LOGIC_XOR));

	return finish_result(la, result << spare_bits(size), spare_bits(size), 0);
}

INLINE __u64 quick_condition(const struct lookahead *la, __u64 code)
{
	return (AT(conditions, code / 2).truth >> la->flags % 16 ^ code) & 1;
}

INLINE __u64 quick_increment(struct lookahead *la, __u64 value, __u64 down, __u64 size)
{
	struct value carry = {la->flags, la->unknown_flags};

	value = quick_sum(la, value, 1, down, size);
	set_flag(la, FLAG_CARRY, carry);
	return value;
}

INLINE __u64 quick_shift(struct lookahead *la, __u64 value, __u64 count, __u64 kind, __u64 size)
{
	__u64 spare = spare_bits(size), aligned = value << spare, result, carry;

	count &= 63 - spare;
	if (rarely(!count))
		return value;
	if (kind <= SHIFT_ROR) {
		__u64 left = (kind == SHIFT_ROL ? count : -count) & (63 - spare);

		result = (aligned << left | aligned >> (-left & (63 - spare))) >> spare << spare;
		set_flag(la, FLAG_CARRY, known(result >> (kind == SHIFT_ROL ? spare : 63)));
	} else {
		if (kind == SHIFT_SHL) {
			result = aligned << count;
			carry = aligned << (count - 1) >> 63;
		} else {
			result = kind == SHIFT_SAR ? (__u64)((__s64)aligned >> count)
						   : aligned >> count;
			result = result >> spare << spare;
			carry = value >> (count - 1) & 1;
		}
		finish_result(la, result, spare, carry * FLAG_CARRY);
	}
	set_flag(la, FLAG_OVERFLOW,
		 (struct value){(aligned ^ result) >> 63, is_nonzero(count - 1)});
	return result >> spare;
}

/* The rarer ones among the operations that give a result. */
ROUTINE __u64 compute_rarer(struct lookahead *la, const struct quick_instruction *quick, __u64 old,
			    __u64 source)
{
	if (!la || !quick)
		return 0;
	__u64 variant = quick->action.variant, size = quick->widths.size;

	switch (quick->action.operation) {
	case Q_SHIFT:
		return quick_shift(la, old, source, variant, size);
	case Q_INCREMENT:
		return quick_increment(la, old, variant, size);
	case Q_CONDITIONAL_MOVE:
		return blend(-quick_condition(la, variant), source, old);
	case Q_SET:
		return quick_condition(la, variant);
	case Q_NEGATE:
		return variant ? quick_sum(la, 0, old, true, size) : ~old;
	default:
		la->left = known(source - quick->immediate);
		la->right = known(quick->widths.immediate ? quick->immediate : old);
		multiply_operands(la, size, true);
		return la->left.bits;
	}
}

/* 16 bytes, as SSE moves them. Returns whether it ran. */
ROUTINE int run_quick_vector(struct lookahead *la, const struct quick_instruction *quick)
{
	if (!la || !quick)
		return false;
	struct vector *to = &AT(la->vectors, quick->destination),
		      *from = &AT(la->vectors, quick->source);
	bool stores = quick->destination == LOADED;
	unaligned_u64 *cells;

	if (quick->action.operation == Q_VECTOR_CLEAR) {
		if (quick->destination != quick->source)
			return false;
		to->words[0] = to->words[1] = 0;
		to->unknown &= ~0xffffULL;
		return true;
	}
	if (!stores && quick->source != LOADED) {
		to->words[0] = from->words[0], to->words[1] = from->words[1];
		to->unknown = blend(0xffff, from->unknown, to->unknown);
		return true;
	}
	if (stores && from->unknown & 0xffff)
		return false;

	__u64 position = locate_known(la, quick_address(la, quick), 16, stores, stores);

	if (position >= NO_LINE)
		return false;
	cells = pool_word(&la->memory, position);
	if (stores) {
		cells[0] = from->words[0], cells[1] = from->words[1];
	} else {
		to->words[0] = cells[0], to->words[1] = cells[1];
		to->unknown &= ~0xffffULL;
	}
	return true;
}

enum quick_outcome {
	QUICK_DECLINED,
	QUICK_WENT_ON,
	QUICK_JUMPED
};

INLINE enum quick_outcome quick_jump(struct lookahead *la, const struct quick_instruction *quick,
				     __u64 target, __u64 kind)
{
	record_branch(la, quick->ip, target, kind);
	la->cache.entries[0].ip = target;
	return QUICK_JUMPED;
}

INLINE enum quick_outcome quick_branch(struct lookahead *la, const struct quick_instruction *quick,
				       __u64 target)
{
	if (quick->action.operation == Q_CONDITIONAL_JUMP)
		return quick_condition(la, quick->action.variant)
			       ? quick_jump(la, quick, target, BRANCH_CONDITIONAL)
			       : QUICK_WENT_ON;
	if (quick->action.operation == Q_CALL) {
		__u64 position = locate_known(la, la->registers[RSP] - 8, 8, true, true);

		if (rarely(position >= NO_LINE))
			return QUICK_DECLINED;
		la->registers[RSP] -= 8;
		*pool_word(&la->memory, position) = quick->ip + quick->length;
	}
	return quick_jump(la, quick, target, quick->action.variant);
}

INLINE enum quick_outcome run_quick_instruction(struct lookahead *la,
						const struct quick_instruction *quick)
{
	__u64 place = offsetof(struct lookahead, registers) + quick->destination * 8ULL, source;

	if (rarely(quick->action.operation == Q_GENERAL || touches_unknown(la, quick)))
		return QUICK_DECLINED;
	if (quick->widths.accessed) {
		__u64 position = locate_known(
			la, quick_address(la, quick), quick->widths.accessed, quick->stores,
			quick->stores & is_equal(quick->action.operation, Q_MOVE));

		if (rarely(position >= NO_LINE))
			return QUICK_DECLINED;
		la->registers[LOADED] = *pool_word(&la->memory, position);
		source = AT(la->registers, quick->source);
		la->registers[RSP] += quick->action.stack;
		place += quick->stores *
			 (offsetof(struct lookahead, memory.pool) + position - place);
	} else {
		source = AT(la->registers, quick->source);
	}
	source += quick->immediate;

	unaligned_u64 *destination = (unaligned_u64 *)((__u8 *)la + bounded(place, OPERAND_REACH));
	__u64 operation = FRESH(quick->action.operation), variant = quick->action.variant, result;

	if (operation == Q_MOVE)
		result = (__s64)(source << variant % 64) >> variant % 64;
	else if (opaque(operation) <= Q_LAST_OF_BLOCK)
		return quick_branch(la, quick, source);
	else if (opaque(operation) == Q_SUM)
		result = quick_sum(la, *destination, source, variant, quick->widths.size);
	else if (operation == Q_LOGIC)
		result = quick_logic(la, *destination, source, variant, quick->widths.size);
	else if (operation == Q_ADDRESS)
		result = quick_address(la, quick);
	else if (operation < Q_VECTOR_MOVE)
		result = compute_rarer(la, quick, *destination, source);
	else
		return run_quick_vector(la, quick) ? QUICK_WENT_ON : QUICK_DECLINED;
	*destination = (*destination & ~AT(byte_masks, quick->replaced)) |
		       (result & AT(byte_masks, quick->widths.written));
	return QUICK_WENT_ON;
}

INLINE bool holds_code_at(const struct quick_cache *cache, __u64 index, __u64 ip)
{
	return index < cache->used && AT(cache->entries, index).ip == ip;
}

/* The entry of the instruction at `ip`. */
INLINE struct quick_instruction *find_block(struct lookahead *la, __u64 ip)
{
	struct quick_cache *cache = &la->cache;
	__u64 index = *quick_bucket(cache, ip);

	if (!holds_code_at(cache, index, ip) ||
	    AT(cache->entries, index).action.operation == Q_UNDECODED) {
		la->ip = ip;
		index = decode_block(la);
	}
	cache->cursor = index;
	return &AT(cache->entries, index);
}

/* Runs some instructions, within the limit. Returns whether the next is for the general path. */
ROUTINE int run_quickly(struct lookahead *la)
{
	if (!la)
		return false;
	struct quick_cache *cache = &la->cache;
	__u32 allowed = la->limit - la->instructions, count;
	bool declined = false;

	if (!holds_code_at(cache, cache->cursor, la->ip)) {
		cache->cursor = 0;
		cache->entries[0].ip = la->ip;
	}
	NO_UNROLL
	for (count = 0; count < QUICK_ROUNDS && count < allowed; count++) {
		const struct quick_instruction *quick = &AT(cache->entries, cache->cursor);

		if (quick->action.operation == Q_UNDECODED)
			quick = find_block(la, quick->ip);

		enum quick_outcome outcome = run_quick_instruction(la, quick);

		if (rarely(outcome == QUICK_DECLINED)) {
			declined = true;
			break;
		}
		la->last_ip = quick->ip;
		cache->cursor = outcome == QUICK_JUMPED ? 0 : cache->cursor + 1;
	}
	la->instructions += count;
	la->ip = AT(cache->entries, cache->cursor).ip;
	cache->cursor += declined;
	return declined;
}
