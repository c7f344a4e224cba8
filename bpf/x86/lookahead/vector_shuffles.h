/* Shuffles. Each is a rule that says where the element at a byte offset of the outcome comes from.
 */
#pragma once

#include "vector_elements.h"

/* An origin is a byte offset in la->first, or one of these. */
enum origin {
	FROM_SECOND = VECTOR_SIZE, /* Plus the offset. */
	FROM_ZERO = 2 * VECTOR_SIZE,
	FROM_UNKNOWN = 4 * VECTOR_SIZE,
};

INLINE __u64 lane_of(__u64 offset)
{
	return offset / LANE_SIZE * LANE_SIZE;
}

INLINE __u64 unpack_origin(__u64 offset, __u64 size, __u64 half)
{
	__u64 index = offset % LANE_SIZE / size;

	return index % 2 * FROM_SECOND + lane_of(offset) + half + index / 2 * size;
}

/* Two bits of the immediate choose within each group of four. */
INLINE __u64 fours_origin(const struct instruction *instruction, __u64 offset, __u64 size)
{
	__u64 index = offset / size;

	/* pshuflw and pshufhw leave the other half of each lane alone. */
	if (size == 2 && (offset / 8 & 1) != (instruction->selector == SELECT_F3))
		return offset;
	return (index / 4 * 4 + (instruction->immediate >> index % 4 * 2 & 3)) * size;
}

/* shufps and shufpd. */
INLINE __u64 pairs_origin(const struct instruction *instruction, __u64 offset, __u64 size)
{
	__u64 source = (offset / 8 & 1) * FROM_SECOND;

	if (size == 4)
		return source + fours_origin(instruction, offset, 4);
	return source + lane_of(offset) + (instruction->immediate >> offset / 8 % 8 & 1) * 8;
}

/* A byte of the lane of la->second, followed by that of la->first, followed by zeros. */
INLINE __u64 aligned_origin(__u64 offset, __u64 position, __u64 lanes)
{
	if (position >= lanes * LANE_SIZE)
		return FROM_ZERO;
	return lane_of(offset) + position % LANE_SIZE + (1 - position / LANE_SIZE) * FROM_SECOND;
}

/* pshufb and vpermd, whose choices are in a vector. */
INLINE __u64 chosen_origin(const struct lookahead *la, __u64 offset, __u64 size)
{
	bool permutes = la->instruction.form.operation == V_PERMUTE;
	struct value choice = element_at(permutes ? &la->first : &la->second, offset, size);

	if (choice.unknown)
		return FROM_UNKNOWN;
	if (permutes)
		return FROM_SECOND + (choice.bits * size & (la->instruction.vector_size - 1));
	return lane_of(offset) + choice.bits % LANE_SIZE + (choice.bits & 0x80) / 0x80 * FROM_ZERO;
}

/* Insertion, extraction and repetition of a part as large as r/m, chosen by the immediate. */
INLINE __u64 part_origin(const struct lookahead *la, __u64 offset)
{
	__u64 part = rm_size(la),
	      start = la->instruction.immediate * part & (la->instruction.vector_size - 1);

	if (la->instruction.form.operation == V_INSERT_PART)
		return offset - start < part ? FROM_SECOND + offset - start : offset;
	return FROM_SECOND + start + (offset & (part - 1));
}

INLINE __u64 halves_origin(__u64 control, __u64 offset)
{
	control >>= (offset / LANE_SIZE & 1) * 4;
	return (control & 1) * LANE_SIZE + offset % LANE_SIZE + (control >> 1 & 1) * FROM_SECOND +
	       (control >> 3 & 1) * FROM_ZERO;
}

ROUTINE __u64 shuffle_origin(struct lookahead *la, __u64 offset)
{
	if (!la)
		return 0;
	const struct instruction *instruction = &la->instruction;
	__u64 size = la->instruction.form.element, immediate = (__u8)instruction->immediate;

	switch (la->instruction.form.operation) {
	case V_UNPACK_LOW:
		return unpack_origin(offset, size, 0);
	case V_UNPACK_HIGH:
		return unpack_origin(offset, size, LANE_SIZE / 2);
	case V_REPLACE_LOW: /* movlps, or movhlps between registers */
		return offset ? offset : FROM_SECOND + (instruction->in_memory ? 0 : 8);
	case V_DUPLICATE:
		return FROM_SECOND + (offset & ~size) + (instruction->opcode == 0x16 ? size : 0);
	case V_SHUFFLE_FOURS:
		return FROM_SECOND + fours_origin(instruction, offset, size);
	case V_SHUFFLE_PAIRS:
		return pairs_origin(instruction, offset, size);
	case V_SHUFFLE_BYTES:
	case V_PERMUTE:
		return chosen_origin(la, offset, size);
	case V_ALIGN_BYTES:
		return aligned_origin(offset, offset % LANE_SIZE + immediate, 2);
	case V_SHIFT_BYTES:
		return aligned_origin(
			offset,
			offset % LANE_SIZE +
				negate_if(immediate, opcode_extension(instruction) / 4),
			1);
	case V_BLEND:
		return offset + (immediate >> offset / size % 8 & 1) * FROM_SECOND;
	case V_SELECT_HALVES:
		return halves_origin(immediate, offset);
	default:
		return part_origin(la, offset);
	}
}

static long store_shuffled_element(__u32 index, struct repetition *repetition)
{
	struct lookahead *la = repetition->la;
	__u64 origin = shuffle_origin(la, (__u64)index * la->instruction.form.element),
	      size = la->instruction.form.element;
	struct value value =
		element_at(origin & FROM_SECOND ? &la->second : &la->first, origin, size);

	value = value_and(value, known(~smear(origin & FROM_ZERO)));
	value.unknown |= smear(origin & FROM_UNKNOWN);
	set_element_at(&la->outcome, index * size, size, value);
	return 0;
}

INLINE int run_shuffle(struct lookahead *la)
{
	__u64 size = la->instruction.form.operation == V_EXTRACT_PART ? rm_size(la)
								      : la->instruction.vector_size;

	repeat(la, size / la->instruction.form.element, store_shuffled_element);
	return write_vector_outcome(la, size);
}
