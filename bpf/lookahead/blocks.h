/*
 * The cache of decoded code. A block is used only in an epoch in which its bytes have been seen at
 * its address, and each trace and each store to code starts a new epoch. So no JIT, no dlclose and
 * no other process can make it stale.
 */
#pragma once

#include "draft.h"
#include "memory.h"

#include MACHINE_FILE

#define BUCKETS_CLEARED_TOGETHER 256
#define LARGEST_BLOCK_SLOTS (BLOCK_SLOTS + (BLOCK_INSTRUCTIONS + 1) * UOPS_PER_INSTRUCTION)

/* A trace's stores to code cannot take the epoch from here to where it wraps around. */
#define LAST_EPOCH (1U << 31)

INLINE struct block *block_at(struct lookahead *la, __u64 slot)
{
	return (struct block *)uop_at(la, slot);
}

INLINE __u16 *block_bucket(struct lookahead *la)
{
	return &AT(la->cache.buckets, la->ip / 2 ^ la->ip / (2 * CACHE_BUCKETS));
}

/*
 * A block starts a cache line, so its slot leaves three bits of a bucket free. They hold more of
 * the address's hash, which spares most visits to a block that turns out to be another.
 */
#define BUCKET_TAG_BITS (CACHE_SLOTS | (BLOCK_SLOTS - 1))

INLINE __u64 bucket_tag(const struct lookahead *la)
{
	return la->ip * 0x9e3779b97f4a7c15ULL >> 48 & BUCKET_TAG_BITS;
}

INLINE __u64 likely_slot(struct lookahead *la)
{
	__u64 slot = *block_bucket(la) ^ bucket_tag(la);

	return slot & ~smear(slot & BUCKET_TAG_BITS);
}

static long clear_some_buckets(__u32 part, struct repetition *repetition)
{
	__u64 first = bounded(part, CACHE_BUCKETS / BUCKETS_CLEARED_TOGETHER);
	unaligned_u64 *words =
		(void *)&repetition->la->cache.buckets[first * BUCKETS_CLEARED_TOGETHER];

	for (int i = 0; i < BUCKETS_CLEARED_TOGETHER / 4; i++)
		words[i] = 0;
	return 0;
}

/* An empty bucket leads to the first slots, where no block is ever put. */
ROUTINE int forget_blocks(struct lookahead *la)
{
	if (!la)
		return 0;
	repeat(la, CACHE_BUCKETS / BUCKETS_CLEARED_TOGETHER, clear_some_buckets);
	la->free_slot = BLOCK_SLOTS;
	la->epoch = 1;
	return 0;
}

INLINE void begin_epoch(struct lookahead *la)
{
	if (rarely(!la->free_slot || ++la->epoch >= LAST_EPOCH))
		forget_blocks(la);
	prefetch(la->cache.buckets, sizeof(la->cache.buckets));
}

/* Copies code to la->draft from byte `skip` on. Returns a bit for each byte that is unknown. */
INLINE __u64 copy_code(struct lookahead *la, __u64 position, __u64 skip)
{
	unaligned_u64 *to = (unaligned_u64 *)&la->draft.code[bounded(skip, VECTOR_SIZE)];
	const unaligned_u64 *from = pinned(pool_word(&la->memory, position));

	mark_as_code(la, position);
	for (int i = 0; i < BLOCK_CODE_SIZE / 8; i++)
		to[i] = from[i];
	return unknown_bytes(&la->memory, position) << skip;
}

/* Brings the code at la->ip to la->draft, and watches its lines for stores. */
INLINE void fetch_code(struct lookahead *la)
{
	__u64 position = opaque(find_line(la, la->ip) + la->ip % LINE_SIZE);
	__u64 room = LINE_SIZE - la->ip % LINE_SIZE,
	      beyond = ALL_BITS << room % 64 & ~smear(room / 64);

	la->draft.missing = copy_code(la, position, 0) | beyond;
	/* The next line is read only when an instruction may reach into it. */
	if (rarely(room < LONGEST_INSTRUCTION)) {
		la->draft.missing &= ~beyond;
		la->draft.missing |= copy_code(la, memory_position(la, la->ip + room), room);
	}
	la->draft.missing |= ALL_BITS << BLOCK_CODE_SIZE;
}

INLINE bool was_decoded_from_draft(const struct lookahead *la, const struct block *block)
{
	__u64 differing = la->draft.missing & low_bits(block->size);

	for (int i = 0; i < BLOCK_CODE_SIZE / 8; i++)
		differing |= (((const unaligned_u64 *)block->code)[i] ^
			      ((const unaligned_u64 *)la->draft.code)[i]) &
			     bits_to_bytes(low_bits(block->size) >> 8 * i);
	return !differing;
}

INLINE void begin_draft(struct lookahead *la)
{
	struct block *block = block_at(la, la->block = la->free_slot);

	for (int i = 0; i < BLOCK_CODE_SIZE / 8; i++)
		((unaligned_u64 *)block->code)[i] = ((const unaligned_u64 *)la->draft.code)[i];
	la->draft.slot = la->draft.kept_slot = la->free_slot + BLOCK_SLOTS;
	la->draft.room = la->limit - la->instructions;
	if (la->draft.room > BLOCK_INSTRUCTIONS)
		la->draft.room = BLOCK_INSTRUCTIONS;
	la->draft.offset = la->draft.starts = la->draft.instructions = 0;
	la->draft.is_reusable = true;
}

/* Keeps the instruction that was just translated, if all its bytes are known. */
INLINE void extend_draft(struct lookahead *la, __u64 length)
{
	struct draft *draft = &la->draft;
	__u64 end = FRESH(draft->offset) + length;

	if (rarely(draft->missing << (-end & 63))) {
		draft->slot = draft->kept_slot;
		draft->is_ended = false;
		draft->room = 0;
		return;
	}
	draft->starts |= 1ULL << draft->offset % 64;
	draft->offset = end;
	draft->kept_slot = draft->slot;
	draft->instructions++;
	draft->room = (draft->room - 1) & (draft->is_ended - 1ULL);
}

/* Goes on until the draft has no more room, or an instruction is not plain. */
ROUTINE int translate_plain_instructions(struct lookahead *la)
{
	if (!la)
		return 0;
	NO_UNROLL
	for (int i = 0; i < BLOCK_INSTRUCTIONS; i++) {
		IN_ORDER();

		__u64 length = translate_plain_instruction(la);

		if (rarely(!length))
			break;
		extend_draft(la, length);
		if (!FRESH(la->draft.room))
			break;
	}
	return 0;
}

INLINE bool finish_draft(struct lookahead *la)
{
	struct draft *draft = &la->draft;
	struct block *block = block_at(la, la->block);

	block->starts = draft->starts;
	block->ip = la->ip;
	block->size = draft->offset;
	block->instructions = draft->instructions;
	block->is_reusable = draft->is_reusable;
	if (rarely(!draft->is_ended)) {
		if (!draft->instructions)
			return stop_trace(la, STOP_UNREADABLE_CODE);
		draft->offset = count_ones(up_to_highest(draft->starts) >> 1);
		emit(la, (struct uop){UOP_FALL_THROUGH, DISCARDED, ZERO, .b = ZERO});
	}
	/* A block that the limit may have cut short is run once, and then overwritten. */
	if (la->instructions + draft->instructions < la->limit) {
		*block_bucket(la) = la->block | bucket_tag(la);
		la->free_slot = (draft->slot + BLOCK_SLOTS - 1) & -BLOCK_SLOTS;
	}
	return true;
}

INLINE bool may_run(const struct lookahead *la, const struct block *block)
{
	return block->ip == la->ip && la->instructions + block->instructions <= la->limit;
}

/* Keeps la->block if the code at la->ip is still its own, or decodes that. False ends the trace. */
ROUTINE int renew_block(struct lookahead *la)
{
	if (!la)
		return false;
	fetch_code(la);
	if (rarely(la->stop != STOP_LENGTH))
		return false;

	const struct block *block = block_at(la, FRESH(la->block));

	if (may_run(la, block) && block->is_reusable && was_decoded_from_draft(la, block))
		return true;
	if (rarely(la->free_slot + LARGEST_BLOCK_SLOTS > CACHE_SLOTS))
		forget_blocks(la);
	begin_draft(la);
	NO_UNROLL
	for (int i = 0; i < BLOCK_INSTRUCTIONS; i++) {
		translate_plain_instructions(la);
		if (rarely(la->draft.room))
			extend_draft(la, translate_any_instruction(la));
		if (!FRESH(la->draft.room))
			break;
	}
	return finish_draft(la);
}

/* Points the cursor at the block for la->ip. Returns false at the trace's limit or end. */
INLINE bool enter_block(struct lookahead *la)
{
	la->cursor = 0;
	if (rarely(la->instructions >= la->limit))
		return false;

	__u64 slot = likely_slot(la);
	struct block *block = block_at(la, slot);

	/* Blocks lie in the order of their first run, so the next ones are likely to follow. */
	prefetch(block, PREFETCHED_SLOTS * sizeof(struct uop));
	la->block = slot;
	if (block->epoch != la->epoch || rarely(!may_run(la, block))) {
		if (rarely(!renew_block(la)))
			return false;
		block = block_at(la, la->block);
		block->epoch = la->epoch;
	}
	la->instructions += block->instructions;
	la->registers[BLOCK_END].bits = la->ip + block->size;
	la->cursor = FRESH(la->block) + BLOCK_SLOTS;
	return true;
}

/* Leaves the block before its instruction at `offset`, which with the rest has not run. */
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
