/*
 * Decodes a block of straight code for the quick path. Nearly everything is arithmetic on flags of
 * 1 or 0, since a branch on unseen code is mispredicted every other time.
 */
#pragma once

#include "quick_opcodes.h"

#define BLOCK_INSTRUCTIONS 12

/* For numbers below 2^63. */
INLINE __u64 is_equal(__u64 a, __u64 b)
{
	return opaque((a ^ b) - 1) >> 63;
}

/* The block's code is in la->transfer. */
INLINE __u64 code_at(const struct lookahead *la, __u64 offset)
{
	return *(const unaligned_u64 *)((const __u8 *)&la->transfer +
					bounded(offset, 2 * VECTOR_SIZE));
}

/* A signed number of 0 to 8 bytes. */
INLINE __u64 number_at(const struct lookahead *la, __u64 offset, __u64 size)
{
	return sign_extend(code_at(la, offset), size) & smear(size);
}

/* Sets the address from the ModRM byte at `offset` on, and returns the offset after it. */
INLINE __u64 decode_quick_address(const struct lookahead *la, struct quick_instruction *quick,
				  __u64 offset, __u64 rex)
{
	__u64 bytes = code_at(la, offset), mod = bytes >> 6 & 3, has_sib = is_equal(bytes & 7, RSP);
	__u64 index = (bytes >> 11 & 7) | (rex & REX_X) << 2;

	quick->index = blend(-has_sib & smear(index ^ RSP), index, ZERO);
	quick->scale = bytes >> 14 & 3;

	__u64 base = bytes >> has_sib * 8 & 7, lacks_base = is_equal(mod << 3 | base, RBP);
	__u64 size = (mod + lacks_base * 2) * (mod + lacks_base * 2);

	quick->base = blend(-lacks_base, ZERO, base | (rex & REX_B) << 3);
	offset += 1 + has_sib;
	quick->displacement += number_at(la, offset, size);
	offset += size;
	/* Relative to the next instruction. */
	quick->displacement +=
		(la->ip + offset + quick->widths.immediate) & -(lacks_base & ~has_sib);
	return offset;
}

/* Decodes the instruction at `start`, and returns the offset after it. */
INLINE __u64 decode_quick(struct lookahead *la, struct quick_instruction *quick, __u64 start)
{
	__u64 offset = start, bytes = code_at(la, offset), prefix = AT(prefix_kinds, bytes);

	quick->ip = la->ip + start;
	quick->displacement = la->fs_base & -(prefix / PREFIX_FS & 1);

	__u64 has_prefix = is_nonzero(prefix & ~PREFIX_REX);

	prefix |= NO_PREFIX & (has_prefix - 1);
	bytes >>= has_prefix * 8;

	__u64 has_rex = is_equal(bytes & 0xf0, REX_PRESENT), rex = bytes & 0xff & -has_rex;

	bytes >>= has_rex * 8;

	__u64 escaped = is_equal(bytes & 0xff, 0x0f);

	bytes >>= escaped * 8;
	offset += has_prefix + has_rex + escaped + 1;

	__u64 number = OPCODE(escaped, bytes & 0xff), extension = bytes >> 11 & 7;
	const struct quick_opcode *row = &AT(quick_opcodes, number);

	row = &AT(quick_opcodes, number + row->group_distance + extension * row->is_group);
	quick->action = row->action;
	quick->widths = AT(row->widths, (rex & REX_W) / 4 | (prefix & PREFIX_OPERAND_SIZE));
	quick->action.operation &= smear((prefix & row->prefixes) * quick->widths.size);

	__u64 candidates = FIXED_CANDIDATES | (extension | (rex & REX_R) << 1) << FROM_REG |
			   ((bytes & 7) | (rex & REX_B) << 3) << FROM_OPCODE;

	if (opaque(is_nonzero(~bytes & 0xc000) & row->has_modrm)) {
		offset = decode_quick_address(la, quick, offset, rex);
		candidates |= LOADED << FROM_RM;
	} else {
		__u64 stack = (__u8)row->action.stack;

		quick->base = RSP;
		quick->index = ZERO;
		quick->displacement = -(stack >> 4 & 8);
		quick->widths.accessed &= stack & 8;
		offset += row->has_modrm;
		candidates |= ((bytes >> 8 & 7) | (rex & REX_B) << 3) << FROM_RM;
	}
	quick->action.operation &= ~smear(candidates & row->high_bytes & (rex / REX_PRESENT - 1));
	quick->destination = candidates >> row->destination % 64;
	quick->source = candidates >> row->source % 64;

	__u64 writes = is_nonzero(quick->widths.written), size = quick->widths.size;
	__u64 stores = writes & is_equal(quick->destination, LOADED);

	quick->stores = stores;
	quick->replaced = (size + (size & 4 & (stores - 1))) & -writes;
	quick->immediate = number_at(la, offset, quick->widths.immediate) + row->implied;
	offset += quick->widths.immediate;
	quick->immediate += (la->ip + offset) * row->is_relative;
	quick->length = offset - start;
	return offset;
}

/* Copies the code at la->ip to la->transfer, and returns how many bytes of it are known. */
INLINE __u64 fetch_block(struct lookahead *la)
{
	__u64 size = LINE_SIZE - la->ip % LINE_SIZE;

	/* The next line is read only when this one is nearly used up. */
	if (size < LONGEST_INSTRUCTION) {
		size = VECTOR_SIZE;
		mark_as_code(la, memory_position(la, la->ip + LONGEST_INSTRUCTION));
		memory_read(la, la->ip, size);
		mark_as_code(la, memory_position(la, la->ip));
	} else {
		__u64 position = find_line(la, la->ip) + la->ip % LINE_SIZE;

		mark_as_code(la, position);
		copy_vector_bytes(la->transfer.bytes, pool_word(&la->memory, position));
		la->transfer.unknown = unknown_bytes(&la->memory, position);
	}
	/* A line that could not be had ends the trace, and leaves another line's bytes here. */
	if (rarely(la->transfer.unknown || la->stop != STOP_LENGTH))
		return 0;
	return size < VECTOR_SIZE ? size : VECTOR_SIZE;
}

INLINE __u16 *quick_bucket(struct quick_cache *cache, __u64 ip)
{
	return &AT(cache->buckets, ip ^ ip / QUICK_BUCKETS);
}

/* Adds the block at la->ip to the cache and returns its first entry, which is an instruction. */
ROUTINE __u64 decode_block(struct lookahead *la)
{
	if (!la)
		return 0;
	struct quick_cache *cache = &la->cache;
	__u64 available = fetch_block(la), offset = 0;

	if (rarely(cache->used + BLOCK_INSTRUCTIONS >= QUICK_CAPACITY))
		forget_decoded_code(cache);
	/* Code that follows the last block takes the place of the entry that stood for it. */
	cache->used -= is_equal(AT(cache->entries, cache->used - 1).ip, la->ip) &
		       is_nonzero(cache->used - 1);

	__u64 first = cache->used;

	*quick_bucket(cache, la->ip) = first;
	NO_UNROLL
	for (int i = 0; i < BLOCK_INSTRUCTIONS; i++) {
		struct quick_instruction *quick = &AT(cache->entries, cache->used++);

		offset = decode_quick(la, quick, offset);
		if (rarely(offset > available)) {
			quick->action =
				(struct quick_action){.operation = i ? Q_UNDECODED : Q_GENERAL};
			return first;
		}
		if (quick->action.operation <= Q_LAST_OF_BLOCK)
			break;
	}
	struct quick_instruction *next = &AT(cache->entries, cache->used++);

	next->ip = la->ip + offset;
	next->action.operation = Q_UNDECODED;
	return first;
}
