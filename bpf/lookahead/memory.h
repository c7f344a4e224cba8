/*
 * The target's memory as the trace sees it. A line is copied on first use, and stores change only
 * the copy. Code comes from the same lines, so a trace sees the code that it has written.
 */
#pragma once

#include "state.h"

#define NO_LINE POOL_SIZE
#define LONGEST_CHAIN 6
#define LOWEST_ADDRESS 4096
#define ADDRESS_BITS 56

INLINE __u64 line_bucket(__u64 address)
{
	return (address / LINE_SIZE ^ address / LINE_SIZE / LINE_BUCKETS) % LINE_BUCKETS;
}

INLINE __u64 line_start(__u64 address)
{
	return address & -(__u64)LINE_SIZE;
}

INLINE unaligned_u64 *pool_word(struct memory *memory, __u64 position)
{
	return (unaligned_u64 *)&memory->pool[bounded(position, POOL_SIZE)];
}

/* The word whose low byte has the unknown bit of the pool's byte at `position`. */
INLINE unaligned_u64 *unknown_word(struct memory *memory, __u64 position)
{
	return (unaligned_u64 *)&memory->unknown[bounded(position / 8, POOL_SIZE / 8)];
}

INLINE __u64 add_line(struct lookahead *la, __u64 start, __u64 older)
{
	struct memory *memory = &la->memory;
	__u64 line = bounded(memory->used++, LINE_COUNT);

	memory->addresses[line] = start;
	memory->older[line] = older;
	AT(memory->buckets, line_bucket(start)) = line;

	/* A page that is not in memory yet will be faulted in, so the trace goes on. */
	__u64 unknown =
		read_target(&memory->pool[line * LINE_SIZE], LINE_SIZE, start) ? 0 : ALL_BITS;
	unaligned_u64 *bits = unknown_word(memory, line * LINE_SIZE);

	for (int i = 0; i < LINE_SIZE / 64; i++)
		bits[i] = unknown;
	return line * LINE_SIZE;
}

/* Where the line that holds `address` starts in the pool. NO_LINE comes with the trace's end. */
ROUTINE __u64 memory_line(struct lookahead *la, __u64 address)
{
	if (!la)
		return NO_LINE;
	struct memory *memory = &la->memory;
	__u64 start = line_start(address), bucket = line_bucket(address);
	__u64 newest = AT(memory->buckets, bucket);

	/* Buckets are never cleared: one is empty unless its line is in use and belongs to it. */
	if (newest >= memory->used || line_bucket(AT(memory->addresses, newest)) != bucket)
		newest = LINE_COUNT;

	__u64 line = newest;

	for (int i = 0; i < LONGEST_CHAIN && line < LINE_COUNT; i++) {
		if (AT(memory->addresses, line) == start)
			return line * LINE_SIZE;
		line = AT(memory->older, line);
	}
	if (address < LOWEST_ADDRESS || address >> ADDRESS_BITS)
		stop_trace(la, STOP_FAULT);
	else if (line < LINE_COUNT || memory->used >= LINE_COUNT)
		stop_trace(la, STOP_MEMORY_FULL);
	else
		return add_line(la, start, newest);
	return NO_LINE;
}

/* Where the byte at `address` is in the pool; NO_LINE or more if the trace has ended. */
INLINE __u64 memory_position(struct lookahead *la, __u64 address)
{
	struct memory *memory = &la->memory;
	__u64 line = bounded(AT(memory->buckets, line_bucket(address)), LINE_COUNT);

	if (rarely(memory->addresses[line] != line_start(address) || line >= memory->used))
		return memory_line(la, address) + address % LINE_SIZE;
	return line * LINE_SIZE + address % LINE_SIZE;
}

/* The unknown bits of 64 bytes of the pool. */
INLINE __u64 unknown_bytes(struct memory *memory, __u64 position)
{
	const unaligned_u64 *bits = unknown_word(memory, position);

	return bits[0] >> position % 8 | bits[1] << 1 << (63 - position % 8);
}

INLINE void copy_vector_bytes(void *to, const void *from)
{
	for (int i = 0; i < VECTOR_WORDS; i++)
		((unaligned_u64 *)to)[i] = ((const unaligned_u64 *)from)[i];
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
		position = memory_line(la, address + room);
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

	if (position < NO_LINE)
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

/* A load by the program, into la->transfer. From an unknown address come unknown bytes. */
INLINE void load_bytes(struct lookahead *la, struct value address, __u64 size)
{
	if (address.unknown) {
		la->transfer.unknown = ALL_BITS;
		return;
	}
	LOOKAHEAD_ON_ACCESS(la, address.bits, size, false);
	memory_read(la, address.bits, size);
}

/* A store by the program, of the `chosen` among the first `size` bytes of la->transfer. */
INLINE void store_bytes(struct lookahead *la, struct value address, __u64 size, __u64 chosen)
{
	if (address.unknown) {
		stop_trace(la, STOP_UNKNOWN_STORE);
		return;
	}
	LOOKAHEAD_ON_ACCESS(la, address.bits, size, true);
	memory_write(la, address.bits, chosen & low_bits(size));
}
