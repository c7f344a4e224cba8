/* Atomic instructions. A trace has one thread, so each is a load and then a store. */
#pragma once

#include "bpf/lookahead/memory.h"
#include "fields.h"

enum atomic_opcode {
	ATOMIC_ADD,
	ATOMIC_CLEAR,
	ATOMIC_XOR,
	ATOMIC_SET,
	ATOMIC_SIGNED_MAXIMUM, /* Then the signed minimum, and the unsigned ones. */
	ATOMIC_SWAP = 8,
};

/* 1 or 0. The operands are extended to 64 bits. */
INLINE __u64 is_less(__u64 a, __u64 b, __u64 is_signed)
{
	__u64 differing = a ^ b;

	return opaque(blend(differing, b ^ is_signed << 63, a - b)) >> 63;
}

/* Loads the operand that lies `offset` bytes after la->address into la->left. */
ROUTINE int load_atomic(struct lookahead *la, __u64 offset, __u64 size)
{
	if (!la)
		return 0;
	load_bytes(la, value_add(la->address, known(offset)), size);
	la->left = truncated(low_word(&la->transfer), size);
	return 0;
}

/* Stores la->result in the place from which la->left was loaded. Programs count in this way too. */
ROUTINE int store_atomic(struct lookahead *la, __u64 offset, __u64 size)
{
	if (!la)
		return 0;
	la->result = truncated(la->result, size);
	set_low_word(&la->transfer, la->result);
	store_bytes(la, value_add(la->address, known(offset)), size, ALL_BITS);
	if (!(la->address.unknown | la->left.unknown | la->result.unknown)) {
		LOOKAHEAD_ON_STORE(la, la->next_ip - INSTRUCTION_SIZE,
				   untagged(la->address.bits + offset), size, la->left.bits,
				   la->result.bits);
	}
	return 0;
}

INLINE struct value atomic_result(__u64 opcode, struct value old, struct value operand, __u64 size)
{
	switch (opcode) {
	case ATOMIC_ADD:
		return value_add(old, operand);
	case ATOMIC_CLEAR:
		return value_and(old, value_not(operand));
	case ATOMIC_XOR:
		return value_xor(old, operand);
	case ATOMIC_SET:
		return value_or(old, operand);
	case ATOMIC_SWAP:
		return operand;
	default:
		break;
	}

	__u64 excess = excess_bits(size);
	__u64 is_lower = is_less(old.bits << excess, operand.bits << excess, bit(~opcode, 1));

	return computed(blend(-(is_lower ^ bit(opcode, 0)), operand.bits, old.bits),
			old.unknown | operand.unknown);
}

/* ldadd and its kin, and swp. */
ROUTINE int run_atomic(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 size = 1 << field(word, 31, 30);

	load_atomic(la, 0, size);
	la->result = atomic_result(field(word, 15, 12), la->left, read_general(la, rm(word), size),
				   size);
	store_atomic(la, 0, size);
	return write_general(la, rd(word), la->left, size);
}

/* Loads one half of a pair, or a single operand, and folds its comparison into la->comparison. */
ROUTINE int compare_half(struct lookahead *la, __u64 word, __u64 half, __u64 size)
{
	if (!la)
		return 0;
	load_atomic(la, half * size, size);
	la->right = is_zero(value_xor(la->left, read_general(la, rm(word) + half, size)));
	IN_ORDER();
	la->comparison = value_and(la->comparison, la->right);
	return 0;
}

/* Storing the old value back is the same as not storing, and serves for an unknown comparison. */
ROUTINE int swap_half(struct lookahead *la, __u64 word, __u64 half, __u64 size)
{
	if (!la)
		return 0;
	load_atomic(la, half * size, size);
	la->result = choose(la->comparison, read_general(la, rd(word) + half, size), la->left);
	store_atomic(la, half * size, size);
	return write_general(la, rm(word) + half, la->left, size);
}

/* cas, and casp, which works on two consecutive registers. */
ROUTINE int run_compare_and_swap(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 is_pair = bit(~word, 23), size = 1 << (field(word, 31, 30) + 2 * is_pair);

	la->comparison = known(1);
	compare_half(la, word, 0, size);
	if (is_pair)
		compare_half(la, word, 1, size);
	swap_half(la, word, 0, size);
	return is_pair ? swap_half(la, word, 1, size) : 0;
}

/* It succeeds if the trace ran the exclusive load too. Otherwise nothing tells whether it does. */
ROUTINE int run_store_exclusive(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 size = 1 << field(word, 31, 30);
	struct value distance = value_xor(la->registers[EXCLUSIVE_ADDRESS], la->address);

	if (distance.bits | distance.unknown)
		return stop_trace(la, STOP_UNKNOWN_CONDITION);
	set_register(la, EXCLUSIVE_ADDRESS, known(0));
	load_atomic(la, 0, size);
	la->result = read_general(la, rd(word), size);
	store_atomic(la, 0, size);
	if (bit(word, 21)) {
		load_atomic(la, size, size);
		la->result = read_general(la, ra(word), size);
		store_atomic(la, size, size);
	}
	return write_general(la, rm(word), known(0), 4);
}
