/*
 * The interpreter's main loop. It tries the fast path of known.h, which makes no call, and
 * otherwise takes the slow path of operations.h.
 */
#pragma once

#include "known.h"
#include "operations.h"

INLINE bool touches_unknown(const struct lookahead *la, const struct uop *uop)
{
	__u64 unknown = la->unknown_registers;

	return (unknown >> uop->to % 64 | unknown >> uop->a % 64 | unknown >> uop->b % 64) & 1;
}

/* Writes `size` bytes, a multiple of 8, and then zeros up to byte `replaced`. */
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

		write_vector(vector, from->words, from->unknown, uop->size, uop->replaced);
		return TO_NEXT_UOP;
	}
	if (HAS_QUIET_UOPS && uop->code == UOP_VECTOR_FROM_REGISTER) {
		set_low_word(&la->transfer, la->registers[uop->b]);
		write_vector(vector, la->transfer.words, la->transfer.unknown, 8, uop->replaced);
		return TO_NEXT_UOP;
	}
	la->address = address_of(la, uop);
	if (ADDRESS_TAG_BITS)
		la->address.bits = untagged(la->address.bits);

	unaligned_u64 *words;
	bool is_in_tlb =
		!la->address.unknown && (look_up_tlb(la, la->address.bits, uop->size, &words) ||
					 (fill_tlb(la, la->address.bits, uop->size) &&
					  look_up_tlb(la, la->address.bits, uop->size, &words)));

	if (is_in_tlb && uop->code == UOP_VECTOR_LOAD) {
		LOOKAHEAD_ON_ACCESS(la, la->address.bits, uop->size, false);
		write_vector(vector, words, 0, uop->size, uop->replaced);
		return TO_NEXT_UOP;
	}
	if (is_in_tlb && uop->size == 16 && !(vector->unknown & 0xffff)) {
		LOOKAHEAD_ON_ACCESS(la, la->address.bits, uop->size, true);
		words[0] = vector->words[0], words[1] = vector->words[1];
		return TO_NEXT_UOP;
	}
	if (FRESH(uop->code) == UOP_VECTOR_LOAD) {
		load_bytes(la, la->address, uop->size);
		write_vector(vector, la->transfer.words, la->transfer.unknown, uop->size,
			     uop->replaced);
	} else {
		copy_vector(&la->transfer, vector);
		store_bytes(la, la->address, uop->size, ALL_BITS);
	}
	return finish_access(la);
}

/* The slow path, which runs any micro-operation at the cursor, whatever is unknown. */
INLINE enum outcome run_any_uop(struct lookahead *la)
{
	__u64 code = current_uop(la)->code;

	if (HAS_QUIET_UOPS && code >= UOP_FIRST_QUIET)
		return is_branch_on_bits(code) ? run_end(la) : run_quiet_uop(la);
	if (code >= UOP_FIRST_VECTOR)
		return run_vector_uop(la);
	if (code == UOP_MACHINE)
		return TO_CALLER;
	if (code == UOP_STOP)
		return end_trace(la, current_uop(la)->variant);
	if (code >= UOP_MOVE)
		return run_computation(la);
	if (code <= UOP_CALL) {
		enum outcome outcome = run_access(la);

		if (outcome != TO_NEXT_UOP || code < UOP_FIRST_END)
			return outcome;
	}
	return run_end(la);
}

/* If the micro-operation ends its block, the address of the next block is left in *ip. */
INLINE enum outcome run_uop(struct lookahead *la, __u64 cursor, __u64 *ip)
{
	const struct uop *uop = (const struct uop *)&la->cache.slots[cursor];
	enum outcome outcome = NEEDS_SLOW_PATH;

	if (!rarely(la->unknown_registers) || !touches_unknown(la, uop))
		outcome = run_known(la, uop, ip);
	if (outcome == TLB_MISS && fill_tlb(la, la->address.bits, uop->size))
		return RETRY;
	if (outcome != TLB_MISS && outcome != NEEDS_SLOW_PATH)
		return outcome;
	la->cursor = cursor;
	outcome = run_any_uop(la);
	*ip = la->ip;
	return outcome == TO_NEXT_UOP || outcome == TO_NEXT_BLOCK ? outcome : TO_CALLER;
}

/*
 * Runs up to UOPS_PER_CALL micro-operations. Returns false if it stopped sooner: at the trace's end
 * or limit, or at an instruction that the machine must run.
 */
ROUTINE int run_uops(struct lookahead *la)
{
	if (!la)
		return false;
	__u64 cursor = la->cursor ?: enter_block(la, la->ip), ip;

	NO_UNROLL
	for (int round = 0; round < UOPS_PER_CALL && cursor; round++) {
		cursor = slot_within_cache(cursor);

		enum outcome outcome = run_uop(la, cursor, &ip);

		if (outcome == TO_NEXT_UOP)
			cursor += SLOT_SIZE;
		else if (outcome == TO_NEXT_BLOCK)
			cursor = enter_block(la, ip);
		else if (outcome == TO_CALLER)
			return false;
	}
	la->cursor = cursor;
	return cursor != 0;
}

/*
 * This is kept out of run_uops() because BPF allows only 8 nested calls, and the machine's routines
 * need the level that this saves.
 */
INLINE void run_machine_uop(struct lookahead *la)
{
	const struct uop *uop = current_uop(la);

	la->address = address_of(la, uop);
	la->next_ip = la->registers[BLOCK_END].bits;
	machine_run(la, uop + 1);
	if (la->stop != STOP_LENGTH) {
		end_trace(la, la->stop);
		return;
	}
	if (rarely(la->has_changed_code))
		forget_blocks(la);
	la->last_ip = la->ip + uop->offset;
	la->ip = la->next_ip;
	la->cursor = 0;
}
