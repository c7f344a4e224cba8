/*
 * The cache of the blocks that a trace has decoded. None of them outlives the trace, or a store of
 * the trace to code, so no JIT, no dlclose and no other process can make one stale. Keeping them
 * would not pay: by the next sample they have left the CPU's caches, and fetching a block from
 * memory takes longer than decoding it again.
 */
#pragma once

#include "builder.h"

#include "lookahead/machine.h"

#define LARGEST_BLOCK ((2 + BLOCK_INSTRUCTIONS * UOPS_PER_INSTRUCTION) * SLOT_SIZE)

INLINE struct block *block_at(struct lookahead *la, __u64 slot)
{
	return (struct block *)uop_at(la, slot);
}

INLINE __u16 *block_bucket(struct lookahead *la, __u64 ip)
{
	return &AT(la->cache.buckets, ip ^ ip / CACHE_BUCKETS);
}

/* Empties the cache. The running block can still finish, as only decoding overwrites it. */
ROUTINE int forget_blocks(struct lookahead *la)
{
	if (!la)
		return 0;
	fill_words(la->cache.buckets, sizeof(la->cache.buckets) / 8, 0);
	la->builder.slot = SLOT_SIZE;
	la->has_changed_code = false;
	return 0;
}

/*
 * Finds how much of the block's code is known. If its first instruction may reach into the next
 * line, it first joins the two lines in the scratch line.
 */
ROUTINE int piece_code_together(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 room = la->builder.known, unknown = unknown_bytes(&la->memory, la->builder.position);

	if (room < LONGEST_INSTRUCTION) {
		__u64 next = code_position(la, la->ip + room);

		detach_code(la);
		copy_vector_bytes(pinned(pool_word(&la->memory, SCRATCH_LINE + room)),
				  pinned(pool_word(&la->memory, next)));
		unknown = (unknown & low_bits(room)) | unknown_bytes(&la->memory, next) << room;
		room = BLOCK_CODE_SIZE;
	}
	la->builder.known = count_ones(below_lowest(unknown) & low_bits(room));
	return 0;
}

/* Starts a new block, and finds the code for it at la->ip. */
INLINE void begin_block(struct lookahead *la)
{
	struct block_builder *builder = &la->builder;
	__u64 position = code_position(la, la->ip);
	__u64 room = smaller(LINE_SIZE - la->ip % LINE_SIZE, BLOCK_CODE_SIZE);

	builder->position = position;
	builder->known = room;
	if (rarely(room < LONGEST_INSTRUCTION || unknown_bytes(&la->memory, position)))
		piece_code_together(la);
	if (rarely(builder->slot > CACHE_SIZE - LARGEST_BLOCK))
		forget_blocks(la);
	la->block = builder->slot;
	builder->slot += SLOT_SIZE;
	builder->offset = builder->starts = 0;
}

/* Adds the next instruction, if all its bytes are known. Returns whether another may follow. */
INLINE bool extend_block(struct lookahead *la)
{
	struct block_builder *builder = &la->builder;
	__u64 slot = builder->slot, end = translate_instruction(la);

	if (rarely(end > builder->known)) {
		builder->slot = slot;
		builder->is_ended = false;
		return false;
	}
	builder->starts |= 1ULL << builder->offset % 64;
	builder->offset = end;
	return !builder->is_ended;
}

INLINE bool finish_block(struct lookahead *la)
{
	struct block_builder *builder = &la->builder;
	__u64 starts = FRESH(builder->starts);

	*block_at(la, la->block) =
		(struct block){la->ip, builder->offset, count_ones(starts), starts};
	if (rarely(!builder->is_ended)) {
		if (!starts)
			return stop_trace(la, STOP_UNREADABLE_CODE);
		builder->offset = count_ones(up_to_highest(starts) >> 1);
		emit(la, (struct uop){UOP_FALL_THROUGH, DISCARDED, ZERO, .b = ZERO});
	}
	*block_bucket(la, la->ip) = la->block;
	return true;
}

/* Decodes the code at la->ip into la->block. Returns false at the trace's limit or end. */
ROUTINE int decode_block(struct lookahead *la)
{
	if (!la || rarely(la->instructions >= la->limit))
		return false;
	begin_block(la);
	if (rarely(FRESH(la->stop) != STOP_LENGTH))
		return false;

	__u64 room = la->limit - la->instructions;

	NO_UNROLL
	for (__u64 i = 0; i < BLOCK_INSTRUCTIONS && i < opaque(room) && extend_block(la); i++)
		IN_ORDER();
	return finish_block(la);
}

/*
 * Finds or decodes the block at `ip`. Returns the slot of its first micro-operation, or 0 if the
 * trace has reached its limit or has ended.
 */
INLINE __u64 enter_block(struct lookahead *la, __u64 ip)
{
	__u64 slot = *block_bucket(la, ip);
	const struct block *block = block_at(la, slot);

	la->ip = ip;
	la->block = slot;
	if (!slot || block->ip != ip ||
	    rarely(la->instructions + block->instructions > la->limit)) {
		if (rarely(!decode_block(la)))
			return 0;
		block = block_at(la, slot = la->block);
	}
	la->instructions += block->instructions;
	la->registers[BLOCK_END].bits = la->ip + block->size;
	return slot + SLOT_SIZE;
}

/*
 * Leaves the block early, before its instruction at `offset`. All its instructions were counted on
 * entry, so those that have not run are taken off again.
 */
ROUTINE int leave_block(struct lookahead *la, __u64 offset)
{
	if (!la)
		return 0;
	const struct block *block = block_at(la, la->block);
	__u64 done = block->starts & low_bits(offset);

	la->instructions -= block->instructions - count_ones(done);
	if (done)
		la->last_ip = la->ip + count_ones(up_to_highest(done) >> 1);
	la->ip += offset;
	la->cursor = 0;
	return 0;
}
