/*
 * The target's memory as the trace sees it. A line is copied on first use, and stores change only
 * the copy. Code comes from the same lines, so a trace sees the code that it has written.
 */
#pragma once

#include "state.h"

#define NO_LINE POOL_SIZE
#define LONGEST_CHAIN 8
#define LOWEST_ADDRESS 4096
#define ADDRESS_BITS 56

/* With this entry, only an address that no CPU accepts gives a position inside the pool. */
#define EMPTY_TLB_ENTRY 0xa5a5a5a5a5a50000ULL

/* Drops the bits that the machine ignores in the address of a load or store. */
INLINE __u64 untagged(__u64 address)
{
	return address << ADDRESS_TAG_BITS >> ADDRESS_TAG_BITS;
}

INLINE __u16 *line_bucket(struct memory *memory, __u64 address)
{
	return &AT(memory->buckets, address / LINE_SIZE ^ address / POOL_SIZE);
}

INLINE __u64 *tlb_entry(struct lookahead *la, __u64 address)
{
	return &AT(la->tlb, address / LINE_SIZE);
}

INLINE __u64 line_start(__u64 address)
{
	return address & -(__u64)LINE_SIZE;
}

INLINE unaligned_u64 *pool_word(struct memory *memory, __u64 position)
{
	return (unaligned_u64 *)&memory->pool[bounded(position, POOL_SIZE)];
}

/* Points into the bitmap of unknown bytes, at the byte that has the bit for `position`. */
INLINE unaligned_u64 *unknown_word(struct memory *memory, __u64 position)
{
	return (unaligned_u64 *)&memory->unknown[bounded(position / 8, POOL_SIZE / 8)];
}

/* `count` is a multiple of 16. */
INLINE void fill_words(void *start, __u64 count, __u64 word)
{
	unaligned_u64 *words = pinned(start);

	NO_UNROLL
	for (__u64 done = 0; done < count; done += 16, words += 16) {
		for (int i = 0; i < 16; i++)
			words[i] = word;
		IN_ORDER();
	}
}

INLINE void forget_memory(struct lookahead *la)
{
	fill_words(la->tlb, LINE_COUNT, EMPTY_TLB_ENTRY);
	fill_words(la->memory.buckets, sizeof(la->memory.buckets) / 8, 0);
	la->memory.used = 0;
}

/* The one place that reads the target's memory. */
INLINE __u64 add_line(struct lookahead *la, __u64 start)
{
	struct memory *memory = &la->memory;
	__u64 line = bounded(memory->used++, LINE_COUNT);
	__u16 *bucket = line_bucket(memory, start);

	memory->lines[line] = (struct line){start, *bucket, false};
	*bucket = line + 1;

	/*
	 * The thread will fault in a page that is not in memory yet, so the trace goes on, with
	 * unknown bytes.
	 */
	__u64 unknown = smear(!LOOKAHEAD_MAY_READ(la, start) ||
			      !read_target(&memory->pool[line * LINE_SIZE], LINE_SIZE, start));
	unaligned_u64 *bits = unknown_word(memory, line * LINE_SIZE);

	for (int i = 0; i < LINE_SIZE / 64; i++)
		bits[i] = unknown;
	return line * LINE_SIZE;
}

INLINE __u64 find_line(struct lookahead *la, __u64 address)
{
	struct memory *memory = &la->memory;
	__u64 start = line_start(address), link = *line_bucket(memory, address);

	NO_UNROLL
	for (int i = 0; i < LONGEST_CHAIN && link; i++) {
		const struct line *line = &AT(memory->lines, link - 1);

		if (line->start == start)
			return (link - 1) * LINE_SIZE;
		link = line->older;
	}
	if (rarely(address < LOWEST_ADDRESS || address >> ADDRESS_BITS))
		stop_trace(la, STOP_FAULT);
	else if (rarely(link || memory->used >= USABLE_LINES))
		stop_trace(la, STOP_MEMORY_FULL);
	else
		return add_line(la, start);
	return NO_LINE;
}

/*
 * Returns the position of the byte at `address`, and copies its line if need be. If that fails, it
 * ends the trace and returns NO_LINE or more.
 */
ROUTINE __u64 memory_position(struct lookahead *la, __u64 address)
{
	return la ? find_line(la, address) + address % LINE_SIZE : NO_LINE;
}

INLINE struct line *line_at(struct memory *memory, __u64 position)
{
	return &AT(memory->lines, position / LINE_SIZE);
}

/*
 * The same for code. The line is kept out of the TLB, so that a store to it takes the slow path,
 * which notices that decoded blocks have become stale.
 */
INLINE __u64 code_position(struct lookahead *la, __u64 address)
{
	__u64 link = *line_bucket(&la->memory, address);
	__u64 position = (link - 1) * LINE_SIZE + address % LINE_SIZE;

	if (!link || AT(la->memory.lines, link - 1).start != line_start(address))
		position = memory_position(la, address);
	line_at(&la->memory, position)->holds_code = true;
	*tlb_entry(la, address) = EMPTY_TLB_ENTRY;
	return position;
}

/*
 * Returns a bit for each of the 64 bytes from `position` on, which is set if the byte is unknown.
 */
INLINE __u64 unknown_bytes(struct memory *memory, __u64 position)
{
	const unaligned_u64 *bits = unknown_word(memory, position);

	return bits[0] >> position % 8 | bits[1] << 1 << (63 - position % 8);
}

/* Reads 1 to 64 bytes into la->transfer. Its other bytes mean nothing. */
ROUTINE int memory_read(struct lookahead *la, __u64 address, __u64 size)
{
	if (!la)
		return 0;
	__u64 position = memory_position(la, address), room = LINE_SIZE - address % LINE_SIZE;
	__u64 unknown = unknown_bytes(&la->memory, position);

	copy_vector_bytes(la->transfer.bytes, pool_word(&la->memory, position));
	if (rarely(size > room)) {
		position = memory_position(la, address + room);
		room = bounded(room, VECTOR_SIZE);
		copy_vector_bytes((__u8 *)&la->transfer + room, pool_word(&la->memory, position));
		unknown = (unknown & low_bits(room)) | unknown_bytes(&la->memory, position) << room;
	}
	la->transfer.unknown = unknown;
	return 0;
}

/* Stores the `chosen` bytes, counted from byte `skip` of la->transfer, within one line. */
INLINE void write_within_line(struct lookahead *la, __u64 position, __u64 skip, __u64 chosen)
{
	const unaligned_u64 *from = (void *)((__u8 *)&la->transfer + bounded(skip, VECTOR_SIZE));
	unaligned_u64 *to = pool_word(&la->memory, position);
	unaligned_u64 *bits = unknown_word(&la->memory, position);
	__u64 unknown = la->transfer.unknown >> skip, shift = position % 8;

	bits[0] = blend(chosen << shift, unknown << shift, bits[0]);
	bits[1] = blend(chosen >> 1 >> (63 - shift), unknown >> 1 >> (63 - shift), bits[1]);
	NO_UNROLL
	for (int i = 0; i < VECTOR_WORDS && chosen; i++, chosen >>= 8)
		to[i] = blend(bits_to_bytes(chosen), from[i], to[i]);
}

ROUTINE int memory_write_part(struct lookahead *la, __u64 address, __u64 skip, __u64 chosen)
{
	if (!la)
		return 0;
	__u64 position = memory_position(la, address);

	if (position >= NO_LINE)
		return 0;
	la->has_changed_code |= line_at(&la->memory, position)->holds_code;
	*tlb_entry(la, address) = EMPTY_TLB_ENTRY;
	write_within_line(la, position, skip & 63, chosen);
	return 0;
}

/* Stores those bytes of la->transfer whose bits are set in `chosen`. */
INLINE void memory_write(struct lookahead *la, __u64 address, __u64 chosen)
{
	__u64 room = LINE_SIZE - address % LINE_SIZE;

	if (rarely(room < VECTOR_SIZE && chosen >> room)) {
		memory_write_part(la, address + room, room, chosen >> room);
		chosen &= low_bits(room);
	}
	memory_write_part(la, address, 0, chosen);
}

/* A load by the program, into la->transfer. An unknown address gives unknown bytes. */
INLINE void load_bytes(struct lookahead *la, struct value address, __u64 size)
{
	if (address.unknown) {
		la->transfer.unknown = ALL_BITS;
		return;
	}
	address.bits = untagged(address.bits);
	LOOKAHEAD_ON_ACCESS(la, address.bits, size, false);
	memory_read(la, address.bits, size);
}

/*
 * A store by the program, from la->transfer. Of its first `size` bytes, only those whose bits are
 * set in `chosen` are stored.
 */
INLINE void store_bytes(struct lookahead *la, struct value address, __u64 size, __u64 chosen)
{
	if (address.unknown) {
		stop_trace(la, STOP_UNKNOWN_STORE);
		return;
	}
	address.bits = untagged(address.bits);
	LOOKAHEAD_ON_ACCESS(la, address.bits, size, true);
	memory_write(la, address.bits, chosen & low_bits(size));
}

/* Finds `size` bytes at `address`, if they lie within one line and that is in the TLB. */
INLINE bool look_up_tlb(struct lookahead *la, __u64 address, __u64 size, unaligned_u64 **cell)
{
	__u64 position = opaque(address - *tlb_entry(la, address));

	if (rarely(position >= NO_LINE) || rarely(address % LINE_SIZE + size > LINE_SIZE))
		return false;
	*cell = pinned(&la->memory.pool[position]);
	return true;
}

/*
 * Fetches a line, and enters it in the TLB unless it has code or unknown bytes. Returns whether
 * look_up_tlb() will now succeed.
 */
ROUTINE int fill_tlb(struct lookahead *la, __u64 address, __u64 size)
{
	if (!la)
		return false;
	struct memory *memory = &la->memory;
	__u64 start = line_start(memory_position(la, address));
	__u64 obstacles = start / NO_LINE | line_at(memory, start)->holds_code;

	for (int i = 0; i < LINE_SIZE / 64; i++)
		obstacles |= unknown_word(memory, start)[i];
	if (obstacles)
		return false;
	*tlb_entry(la, address) = line_start(address) - start;
	return address % LINE_SIZE + size <= LINE_SIZE;
}
