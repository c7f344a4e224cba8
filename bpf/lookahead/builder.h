/* How a machine's decoder adds micro-operations to the block that is being decoded. */
#pragma once

#include "memory.h"

#define SCRATCH_LINE (USABLE_LINES * LINE_SIZE)

INLINE __u64 slot_within_cache(__u64 slot)
{
	return opaque(slot) & (CACHE_SIZE - SLOT_SIZE);
}

INLINE struct uop *uop_at(struct lookahead *la, __u64 slot)
{
	return pinned(&la->cache.slots[slot_within_cache(slot)]);
}

INLINE __u64 sized_head(__u64 size)
{
	return size << UOP_BIT(size) | excess_bits(size) << UOP_BIT(excess);
}

INLINE __u64 address_head(__u64 base, __u64 index, __u64 scale)
{
	return base << UOP_BIT(a) | index << UOP_BIT(b) | scale << UOP_BIT(variant);
}

/*
 * Always writes the micro-operation, because that is cheaper than a branch. It becomes part of the
 * block only if `kept` is SLOT_SIZE. If that is 0, the next one overwrites it.
 */
INLINE struct uop *emit_head(struct lookahead *la, __u64 kept, __u64 head, __u64 immediate)
{
	struct uop *uop = uop_at(la, la->builder.slot);

	la->builder.slot += kept;
	*(__u64 *)uop = head;
	uop->immediate = immediate;
	uop->offset = la->builder.offset;
	IN_ORDER();
	return uop;
}

INLINE struct uop *emit(struct lookahead *la, struct uop uop)
{
	return emit_head(la, SLOT_SIZE,
			 uop.code | uop.to << UOP_BIT(to) |
				 address_head(uop.a, uop.b, uop.variant) | sized_head(uop.size),
			 uop.immediate);
}

INLINE struct uop *last_uop(struct lookahead *la)
{
	return uop_at(la, FRESH(la->builder.slot) - SLOT_SIZE);
}

/* Where the current instruction is in the pool. */
INLINE __u64 instruction_position(const struct lookahead *la)
{
	return la->builder.position + la->builder.offset;
}

/* Reads eight bytes of code, beginning `skip` bytes into the current instruction. */
INLINE __u64 code_at(struct lookahead *la, __u64 skip)
{
	return *(const unaligned_u64 *)pinned(
		pool_word(&la->memory, instruction_position(la) + skip));
}

/*
 * Reads the eight bytes that end at a position in the pool. A shorter number that ends there lies
 * in their top bytes, so one shift right extends its sign.
 */
INLINE __s64 code_before(struct lookahead *la, __u64 position)
{
	const __u8 *bytes = pinned(pool_word(&la->memory, position));

	return *(const unaligned_u64 *)(bytes - 8);
}

/*
 * Copies the block's code to the scratch line, where the decoder may change it or add to it without
 * changing the trace's view of memory.
 */
INLINE void detach_code(struct lookahead *la)
{
	copy_vector_bytes(pinned(&la->memory.pool[SCRATCH_LINE]),
			  pinned(pool_word(&la->memory, la->builder.position)));
	la->builder.position = SCRATCH_LINE;
}
