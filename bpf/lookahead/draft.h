/* How a machine's decoder adds micro-operations to the block that is being decoded. */
#pragma once

#include "state.h"

INLINE struct uop *uop_at(struct lookahead *la, __u64 slot)
{
	return pinned(&la->cache.slots[bounded(slot, CACHE_SLOTS)]);
}

INLINE __u64 sized_head(__u64 size)
{
	return size << UOP_BIT(size) | spare_bits(size) << UOP_BIT(spare);
}

INLINE __u64 address_head(__u64 base, __u64 index, __u64 scale)
{
	return base << UOP_BIT(a) | index << UOP_BIT(b) | scale << UOP_BIT(variant);
}

/* Writes a micro-operation in any case, which is cheaper than a branch, and keeps it if told 1. */
INLINE struct uop *emit_if(struct lookahead *la, __u64 is_wanted, __u64 head, __u64 immediate)
{
	struct uop *uop = uop_at(la, la->draft.slot);

	la->draft.slot += is_wanted;
	*(unaligned_u64 *)uop = head | la->draft.offset << UOP_BIT(offset);
	uop->immediate = immediate;
	IN_ORDER();
	return uop;
}

INLINE struct uop *emit(struct lookahead *la, struct uop uop)
{
	return emit_if(la, true,
		       uop.code | uop.to << UOP_BIT(to) | address_head(uop.a, uop.b, uop.variant) |
			       sized_head(uop.size),
		       uop.immediate);
}

/* Eight bytes of code, from `position` in the instruction in hand. */
INLINE __u64 code_at(const struct lookahead *la, __u64 position)
{
	/* Without the variable, clang would read it a byte at a time. */
	const void *bytes = &la->draft.code[bounded(la->draft.offset + position, VECTOR_SIZE)];

	return *(const unaligned_u64 *)bytes;
}
