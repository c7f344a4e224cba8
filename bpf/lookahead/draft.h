/* How a machine's decoder adds micro-operations to the block that is being decoded. */
#pragma once

#include "state.h"

INLINE struct uop *uop_at(struct lookahead *la, __u64 slot)
{
	return &la->cache.slots[bounded(slot, CACHE_SLOTS)];
}

INLINE struct uop *emit(struct lookahead *la, struct uop uop)
{
	struct uop *slot = uop_at(la, FRESH(la->draft.slot)++);

	*slot = uop;
	slot->offset = la->draft.offset;
	return slot;
}

/* The last micro-operation of the block, whose last instruction is `length` bytes long. */
INLINE struct uop *emit_end(struct lookahead *la, struct uop uop, __u64 length)
{
	uop.step = la->draft.offset + length;
	la->draft.is_ended = true;
	return emit(la, uop);
}

/* Eight bytes of code, from `position` in the instruction in hand. */
INLINE __u64 code_at(const struct lookahead *la, __u64 position)
{
	return *(const unaligned_u64 *)&la->draft
			.code[bounded(la->draft.offset + position, VECTOR_SIZE)];
}
