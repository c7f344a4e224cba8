/* How a machine's decoder adds micro-operations to the block that is being decoded. */
#pragma once

#include "memory.h"

#define SPARE_LINE (USABLE_LINES * LINE_SIZE)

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
	return size << UOP_BIT(size) | spare_bits(size) << UOP_BIT(spare);
}

INLINE __u64 address_head(__u64 base, __u64 index, __u64 scale)
{
	return base << UOP_BIT(a) | index << UOP_BIT(b) | scale << UOP_BIT(variant);
}

/*
 * Writes a micro-operation in any case, which is cheaper than a branch. `kept` is SLOT_SIZE if it
 * is wanted, and otherwise 0.
 */
INLINE struct uop *emit_head(struct lookahead *la, __u64 kept, __u64 head, __u64 immediate)
{
	struct uop *uop = uop_at(la, la->draft.slot);

	la->draft.slot += kept;
	*(__u64 *)uop = head;
	uop->immediate = immediate;
	uop->offset = la->draft.offset;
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
	return uop_at(la, FRESH(la->draft.slot) - SLOT_SIZE);
}

/* Where the instruction in hand is, in the pool. */
INLINE __u64 instruction_position(const struct lookahead *la)
{
	return la->draft.position + la->draft.offset;
}

/* Eight bytes of code, from byte `skip` of the instruction in hand on. */
INLINE __u64 code_at(struct lookahead *la, __u64 skip)
{
	return *(const unaligned_u64 *)pinned(
		pool_word(&la->memory, instruction_position(la) + skip));
}

/* The eight bytes before a position in the pool. The last bytes of a number are their top. */
INLINE __s64 code_before(struct lookahead *la, __u64 position)
{
	const __u8 *bytes = pinned(pool_word(&la->memory, position));

	return *(const unaligned_u64 *)(bytes - 8);
}

/* Moves the block's code to the spare line, where it can be changed or added to. */
INLINE void detach_code(struct lookahead *la)
{
	copy_vector_bytes(pinned(&la->memory.pool[SPARE_LINE]),
			  pinned(pool_word(&la->memory, la->draft.position)));
	la->draft.position = SPARE_LINE;
}
