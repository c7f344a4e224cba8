/* Runs blocks of micro-operations: the common cases in a loop that makes no call. */
#pragma once

#include "operations.h"

/* Older verifiers walk through every round, so this trades time to load against calls. */
#define ROUNDS 32

/* After an access that took no shortcut, and so may have ended the trace or changed its code. */
INLINE enum outcome finish_access(struct lookahead *la)
{
	const struct uop *uop = current_uop(la);

	if (rarely(la->stop != STOP_LENGTH))
		return end_trace(la, la->stop);

	const struct block *block = block_at(la, la->block);
	__u64 later = block->starts & ~low_bits(uop->offset + 1);

	/* Only a call has more to do after its store, and that ends the block. */
	if (!rarely(block->epoch != la->epoch) || !later)
		return TO_NEXT_UOP;
	leave_block(la, count_ones(below_lowest(later)));
	return TO_NEXT_BLOCK;
}

INLINE bool touches_unknown(const struct lookahead *la, const struct uop *uop)
{
	__u64 unknown = la->unknown_registers;

	return (unknown >> uop->to % 64 | unknown >> uop->a % 64 | unknown >> uop->b % 64) & 1;
}

/* A load or store that is the first in its line, spans two, or involves something unknown. */
ROUTINE int run_slow_access(struct lookahead *la)
{
	if (!la)
		return TO_CALLER;
	const struct uop *uop = current_uop(la);

	if (!touches_unknown(la, uop)) {
		make_shortcut(la, accessed_address(la, uop, recipe_of(uop), ALL_KNOWN).bits);
		uop = current_uop(la);
		if (run_access(la, uop, ALL_KNOWN) == TO_NEXT_UOP)
			return TO_NEXT_UOP;
	}
	uop = current_uop(la);
	run_access(la, uop, WITH_UNKNOWNS);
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

	__u64 position = opaque(take_shortcut(la, FRESH(la->address.bits), uop->size) |
				smear(la->address.unknown));
	unaligned_u64 *words = pool_word(&la->memory, position);

	if (position < NO_LINE && uop->code == UOP_VECTOR_LOAD) {
		LOOKAHEAD_ON_ACCESS(la, la->address.bits, uop->size, false);
		write_vector(vector, words, 0, uop->size, uop->spare);
	} else if (position < NO_LINE && uop->size == 16 && !(vector->unknown & 0xffff)) {
		LOOKAHEAD_ON_ACCESS(la, la->address.bits, uop->size, true);
		words[0] = vector->words[0], words[1] = vector->words[1];
	} else if (FRESH(uop->code) == UOP_VECTOR_LOAD) {
		load_bytes(la, la->address, uop->size);
		write_vector(vector, la->transfer.words, la->transfer.unknown, uop->size,
			     uop->spare);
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
		return put(la, uop->to,
			   merged(la->registers[uop->a], la->registers[uop->b], uop->size,
				  uop->variant),
			   WITH_UNKNOWNS);
	if (code >= UOP_FIRST_RARE)
		return put_result(la, uop, rare_result(la, uop), WITH_UNKNOWNS);
	if (code < UOP_LOAD)
		return run_end(la, uop, WITH_UNKNOWNS);
	return run_computation(la, uop, WITH_UNKNOWNS);
}

INLINE enum outcome run_uop(struct lookahead *la)
{
	const struct uop *uop = current_uop(la);
	__u64 code = uop->code;
	enum outcome outcome;

	if (rarely(la->unknown_registers) && touches_unknown(la, uop))
		outcome = DECLINED;
	else if (opaque(code) > UOP_PUSH)
		outcome = rarely(code >= UOP_FIRST_RARE) ? DECLINED
							 : run_computation(la, uop, ALL_KNOWN);
	else if (opaque(code) >= UOP_LOAD)
		outcome = run_access(la, uop, ALL_KNOWN);
	else
		outcome = run_end(la, uop, ALL_KNOWN);
	if (!rarely(outcome == DECLINED))
		return outcome;
	code = current_uop(la)->code;
	if (code >= UOP_LOAD && code <= UOP_PUSH)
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
