/* Decodes loads and stores. A trace has one thread, so their ordering means nothing to it. */
#pragma once

#include "emit.h"

/* What is moved, as one number: the logarithm of its size in bytes, and these bits. */
enum transfer {
	TRANSFER_SCALE = 7,
	TRANSFER_LOADS = 1 << 3,
	TRANSFER_VECTOR = 1 << 4,
	TRANSFER_SIGNED = 1 << 5,
	TRANSFER_TO_32_BITS = 1 << 6, /* How far a signed load extends, if not to 64. */
};

/* A write to a NEON register clears the rest of the SVE register that it is part of. */
INLINE void emit_vector_uop(struct lookahead *la, __u64 code, __u64 number, __u64 operands,
			    __u64 size, __u64 offset)
{
	__u64 replaced = la->vector_length > NEON_SIZE ? VECTOR_SIZE : NEON_SIZE;

	emit_head(la, SLOT_SIZE,
		  code | number << UOP_BIT(to) | operands | size << UOP_BIT(size) |
			  replaced << UOP_BIT(replaced),
		  offset);
}

/* Loads or stores the register `number`. `address` has a base, an index and a scale. */
ROUTINE int emit_transfer(struct lookahead *la, __u64 transfer, __u64 number, __u64 address,
			  __u64 offset)
{
	if (!la)
		return 0;
	__u64 size = 1 << (transfer & TRANSFER_SCALE), to = destination(number);

	if (!(transfer & TRANSFER_VECTOR)) {
		if (!(transfer & TRANSFER_LOADS))
			return emit_uop(la, UOP_STORE, source(number), address, size, offset);
		emit_uop(la, UOP_LOAD, to, address, size, offset);
		if (transfer & TRANSFER_SIGNED)
			emit_extension(la, to, to, size, true,
				       8 >> is_nonzero(transfer & TRANSFER_TO_32_BITS));
	} else if (!(transfer & TRANSFER_LOADS)) {
		emit_vector_uop(la, UOP_VECTOR_STORE, number, address, size, offset);
	} else if (size >= 8) {
		emit_vector_uop(la, UOP_VECTOR_LOAD, number, address, size, offset);
	} else {
		emit_uop(la, UOP_LOAD, TEMPORARY_A, address, size, offset);
		emit_vector_uop(la, UOP_VECTOR_FROM_REGISTER, number,
				address_head(ZERO, TEMPORARY_A, 0), 8, 0);
	}
	return 0;
}

/* From the size, V and opc fields of the instructions that move one register. */
INLINE __u64 transfer_of(__u64 word)
{
	__u64 scale = field(word, 31, 30), low = bit(word, 22), high = bit(word, 23);

	if (bit(word, 26))
		return TRANSFER_VECTOR | blend(-high, 4, scale) | low * TRANSFER_LOADS;
	return scale | (low | high) * TRANSFER_LOADS | high * TRANSFER_SIGNED |
	       low * TRANSFER_TO_32_BITS;
}

/* A prefetch is encoded as a signed load of 8 bytes. */
INLINE bool is_prefetch(__u64 transfer)
{
	return (transfer & (TRANSFER_SIGNED | TRANSFER_SCALE)) == (TRANSFER_SIGNED | 3);
}

/* CPUs differ in what they do if the base that is written back is also transferred. */
INLINE bool overlaps_base(__u64 word, __u64 number)
{
	return !bit(word, 26) && source(number) == rn(word);
}

/* Moves the base before the access, and returns the offset of the access from the new base. */
INLINE __u64 emit_write_back(struct lookahead *la, __u64 word, __u64 step, __u64 is_pre_indexed)
{
	emit_with_constant(la, UOP_ADDRESS, rn(word), rn(word), step, 8);
	return -step & (is_pre_indexed - 1);
}

INLINE int translate_single(struct lookahead *la, __u64 word)
{
	__u64 transfer = transfer_of(word), scale = transfer & TRANSFER_SCALE;
	__u64 address = address_head(rn(word), ZERO, 0), offset = 0;

	if (is_prefetch(transfer))
		return 0;
	if (bit(word, 24)) {
		offset = field(word, 21, 10) << scale;
	} else if (bit(word, 21)) {
		__u64 index = source(rm(word));

		if (!bit(word, 13)) {
			emit_extension(la, TEMPORARY_ADDRESS, index, 4, bit(word, 15), 8);
			index = TEMPORARY_ADDRESS;
		}
		address = address_head(rn(word), index, scale * bit(word, 12));
	} else if (bit(word, 10)) {
		if (overlaps_base(word, rd(word)))
			return refuse(la);
		offset = emit_write_back(la, word, signed_field(word, 20, 12), bit(word, 11));
	} else {
		offset = signed_field(word, 20, 12);
	}
	return emit_transfer(la, transfer, rd(word), address, offset);
}

/* If a load replaces its own base, that half goes last. */
INLINE int emit_pair(struct lookahead *la, __u64 word, __u64 transfer, __u64 offset)
{
	__u64 size = 1 << (transfer & TRANSFER_SCALE), address = address_head(rn(word), ZERO, 0);
	__u64 swaps = -is_equal(rd(word), rn(word));

	if (transfer & TRANSFER_LOADS && rd(word) == ra(word))
		return refuse(la);
	emit_transfer(la, transfer, blend(swaps, ra(word), rd(word)), address,
		      offset + (size & swaps));
	return emit_transfer(la, transfer, blend(swaps, rd(word), ra(word)), address,
			     offset + (size & ~swaps));
}

ROUTINE int translate_pair(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 kind = field(word, 31, 30), is_vector = bit(word, 26), loads = bit(word, 22);
	__u64 scale = 2 + (kind >> (1 - is_vector)), is_signed = kind & ~is_vector & 1;
	__u64 offset = signed_field(word, 21, 15) << scale;

	/* The store that would be signed is stgp, of the memory tagging extension. */
	if (kind == 3 || is_signed > loads)
		return refuse(la);
	if (bit(word, 23)) {
		if (overlaps_base(word, rd(word)) || overlaps_base(word, ra(word)))
			return refuse(la);
		offset = emit_write_back(la, word, offset, bit(word, 24));
	}
	return emit_pair(la, word,
			 scale | loads * TRANSFER_LOADS | is_vector * TRANSFER_VECTOR |
				 is_signed * TRANSFER_SIGNED,
			 offset);
}

INLINE int translate_literal(struct lookahead *la, __u64 word)
{
	__u64 kind = field(word, 31, 30), transfer = TRANSFER_VECTOR | (2 + kind);

	if (kind == 3)
		return 0; /* A prefetch. */
	if (!bit(word, 26))
		transfer = (2 + kind % 2) | kind / 2 * TRANSFER_SIGNED;
	return emit_transfer(la, transfer | TRANSFER_LOADS, rd(word), address_head(ZERO, ZERO, 0),
			     address_being_decoded(la) + 4 * signed_field(word, 23, 5));
}

/* The exclusive loads and stores, ldar and stlr, and cas. */
INLINE int translate_ordered(struct lookahead *la, __u64 word)
{
	__u64 transfer = field(word, 31, 30) | bit(word, 22) * TRANSFER_LOADS;

	if (bit(word, 21) && (bit(word, 23) || !bit(word, 31)))
		return leave_access_to_machine(la, word, OP_COMPARE_AND_SWAP, rn(word));
	if (!bit(word, 23)) {
		if (!bit(word, 22))
			return leave_access_to_machine(la, word, OP_STORE_EXCLUSIVE, rn(word));
		emit_copy(la, EXCLUSIVE_ADDRESS, rn(word), 8);
		if (bit(word, 21))
			return emit_pair(la, word, transfer, 0);
	}
	return emit_transfer(la, transfer, rd(word), address_head(rn(word), ZERO, 0), 0);
}

INLINE int translate_atomic(struct lookahead *la, __u64 word)
{
	const __u64 swap = 8, ldapr = 12;
	__u64 opcode = field(word, 15, 12);

	if (bit(word, 26) || (opcode > swap && opcode != ldapr))
		return refuse(la);
	if (opcode == ldapr)
		return emit_transfer(la, field(word, 31, 30) | TRANSFER_LOADS, rd(word),
				     address_head(rn(word), ZERO, 0), 0);
	return leave_access_to_machine(la, word, OP_ATOMIC, rn(word));
}

/* What ld1 to ld4 and st1 to st4 move: `count` elements of each of some consecutive registers. */
struct structures {
	__u64 registers, element_size;
	__u64 first, count;
};

INLINE bool replicates_structure(__u64 word)
{
	return bit(word, 24) && field(word, 15, 14) == 3;
}

INLINE struct structures structures_of(__u64 word)
{
	__u64 size_field = field(word, 11, 10);

	if (!bit(word, 24)) {
		/* A hexadecimal digit for each opcode has the number of registers. */
		__u64 registers = 0x20213030404ULL >> 4 * field(word, 15, 12) & 7;

		return (struct structures){registers, 1 << size_field, 0,
					   8 << bit(word, 30) >> size_field};
	}

	__u64 registers = (bit(word, 13) << 1 | bit(word, 21)) + 1, scale = field(word, 15, 14);

	if (scale == 3)
		return (struct structures){registers, 1 << size_field, 0, 1};
	scale += scale / 2 & size_field;
	return (struct structures){registers, 1 << scale,
				   (bit(word, 30) << 3 | field(word, 12, 10)) >> scale, 1};
}

ROUTINE int translate_structures(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	struct structures moved = structures_of(word);
	__u64 size = moved.count * moved.element_size, registers = opaque(moved.registers);

	if (!registers)
		return refuse(la);
	emit_copy(la, TEMPORARY_ADDRESS, rn(word), 8);
	if (bit(word, 23))
		emit_uop(la, UOP_ADDRESS, rn(word), address_head(rn(word), source(rm(word)), 0), 8,
			 is_equal(rm(word), 31) * registers * size);
	/* Only ld1 and st1 of whole registers keep the bytes in their order. */
	if (bit(word, 24) || !bit(word, 13))
		return leave_access_to_machine(la, word, OP_STRUCTURES, TEMPORARY_ADDRESS);

	__u64 transfer = TRANSFER_VECTOR | bit(word, 22) * TRANSFER_LOADS | (3 + bit(word, 30));

	NO_UNROLL
	for (__u64 i = 0; i < 4 && i < opaque(registers); i++)
		emit_transfer(la, transfer, (rd(word) + i) % VECTOR_COUNT,
			      address_head(TEMPORARY_ADDRESS, ZERO, 0), i * size);
	return 0;
}

INLINE int translate_access(struct lookahead *la, __u64 word)
{
	if (field(word, 29, 28) == 3) {
		if (bit(word, 24) || !bit(word, 21) || field(word, 11, 10) == 2)
			return translate_single(la, word);
		return field(word, 11, 10) ? refuse(la) : translate_atomic(la, word);
	}
	if (field(word, 29, 28) == 2)
		return translate_pair(la, word);
	if (matches(word, 0x3b000000, 0x18000000))
		return translate_literal(la, word);
	if (matches(word, 0x3f000000, 0x08000000))
		return translate_ordered(la, word);
	if (matches(word, 0xbe000000, 0x0c000000))
		return translate_structures(la, word);
	/* ldapur and stlur differ from ldur and stur only in their ordering. */
	if (matches(word, 0x3f200c00, 0x19000000))
		return emit_transfer(la, transfer_of(word), rd(word),
				     address_head(rn(word), ZERO, 0), signed_field(word, 20, 12));
	return refuse(la);
}
