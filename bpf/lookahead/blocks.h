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

static long clear_some_buckets(__u32 part, struct repetition *repetition)
{
	__u64 first = bounded(part, CACHE_BUCKETS / BUCKETS_CLEARED_TOGETHER);
	unaligned_u64 *words = (void *)&repetition->la->cache.buckets[first * BUCKETS_CLEARED_TOGETHER];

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
}

/* Copies `size` bytes of code from la->ip to la->transfer, and watches their lines for stores. */
ROUTINE int fetch_code(struct lookahead *la, __u64 size)
{
	if (!la)
		return 0;
	mark_as_code(la, memory_position(la, la->ip));
	mark_as_code(la, memory_position(la, la->ip + size - 1));
	memory_read(la, la->ip, size);
	return 0;
}

INLINE bool is_same_code(const struct block *block, const unaligned_u64 *code, __u64 unknown)
{
	__u64 differing = unknown;

	for (int i = 0; i < BLOCK_CODE_SIZE / 8; i++)
		differing |= bytes_to_bits(((const unaligned_u64 *)block->code)[i] ^ code[i]) << 8 * i;
	return !(differing & low_bits(block->size));
}

/* Decodes at most `allowed` instructions of the code in la->draft, of which `available` is known. */
ROUTINE int translate_block(struct lookahead *la, __u64 available, __u64 allowed)
{
	if (!la)
		return 0;
	struct draft *draft = &la->draft;
	struct block *block = block_at(la, la->free_slot);

	NO_UNROLL
	for (int i = 0; i < BLOCK_INSTRUCTIONS && block->instructions < allowed; i++) {
		__u64 slot = draft->slot, length = translate_instruction(la);

		if (rarely(draft->offset + length > available)) {
			draft->slot = slot;
			draft->is_ended = false;
			break;
		}
		block->starts |= 1ULL << draft->offset % 64;
		block->instructions++;
		block->size = draft->offset += length;
		if (draft->is_ended)
			break;
	}
	if (!FRESH(draft->is_ended)) {
		draft->offset = count_ones(up_to_highest(block->starts) >> 1);
		emit(la, (struct uop){UOP_FALL_THROUGH, DISCARDED, ZERO, .b = ZERO});
	}
	return 0;
}

/* Decodes the code at la->ip, up to the trace's limit. Returns its slot, or 0 with the trace's end. */
ROUTINE __u64 add_block(struct lookahead *la)
{
	if (!la)
		return 0;
	if (rarely(la->free_slot + LARGEST_BLOCK_SLOTS > CACHE_SLOTS))
		forget_blocks(la);
	fetch_code(la, BLOCK_CODE_SIZE);
	if (rarely(la->stop != STOP_LENGTH))
		return 0;

	__u64 slot = la->free_slot, allowed = la->limit - la->instructions;
	struct block *block = block_at(la, slot);

	*block = (struct block){.ip = la->ip, .epoch = la->epoch};
	for (int i = 0; i < BLOCK_CODE_SIZE / 8; i++)
		((unaligned_u64 *)block->code)[i] = la->transfer.words[i];
	copy_vector_bytes(la->draft.code, la->transfer.bytes);
	la->draft.offset = 0;
	la->draft.slot = slot + BLOCK_SLOTS;
	la->draft.is_ended = false;
	la->draft.is_reusable = true;
	translate_block(la, count_ones(below_lowest(la->transfer.unknown | 1ULL << BLOCK_CODE_SIZE)),
			allowed);
	if (rarely(!block->instructions))
		return stop_trace(la, STOP_UNREADABLE_CODE);
	block->is_reusable = la->draft.is_reusable;
	/* A block that the limit may have cut short is run once, and then overwritten. */
	if (block->instructions < allowed) {
		*block_bucket(la) = slot;
		la->free_slot = la->draft.slot;
	}
	return slot;
}

/* Whether the code at la->ip is still what a block was decoded from. */
ROUTINE int is_still_valid(struct lookahead *la, __u64 slot)
{
	if (!la)
		return false;
	const struct block *block = block_at(la, slot);

	if (rarely(la->ip % LINE_SIZE + block->size > LINE_SIZE)) {
		fetch_code(la, block->size);
		return la->stop == STOP_LENGTH &&
		       is_same_code(block, la->transfer.words, la->transfer.unknown);
	}
	__u64 position = opaque(find_line(la, la->ip) + la->ip % LINE_SIZE);

	mark_as_code(la, position);
	return position < NO_LINE && is_same_code(block, pool_word(&la->memory, position),
						  unknown_bytes(&la->memory, position));
}

/* Points the cursor at the block for la->ip. Returns false at the trace's limit or end. */
INLINE bool enter_block(struct lookahead *la)
{
	la->cursor = 0;
	if (rarely(la->instructions >= la->limit))
		return false;
	la->block = *block_bucket(la);

	struct block *block = block_at(la, FRESH(la->block));

	if (rarely(block->ip != la->ip || la->instructions + block->instructions > la->limit ||
		   (block->epoch != la->epoch &&
		    !(block->is_reusable && is_still_valid(la, la->block))))) {
		la->block = add_block(la);
		if (rarely(!FRESH(la->block)))
			return false;
		block = block_at(la, la->block);
	}
	block->epoch = la->epoch;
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
