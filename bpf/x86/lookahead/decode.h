/* Takes an instruction's bytes apart. */
#pragma once

#include "bpf/lookahead/builder.h"
#include "bytes.h"

#define LONGEST_INSTRUCTION 15

/* This is no enum prefix. It marks the bytes that begin a VEX or EVEX encoding. */
#define PREFIX_VEX 0xff

TABLE __u8 prefix_kinds[256] = {
	[0x26] = PREFIX_IGNORED, [0x2e] = PREFIX_IGNORED,      [0x36] = PREFIX_IGNORED,
	[0x3e] = PREFIX_IGNORED, [0x40 ... 0x4f] = PREFIX_REX, [0x64] = PREFIX_FS,
	[0x65] = PREFIX_GS,	 [0x66] = PREFIX_OPERAND_SIZE, [0x67] = PREFIX_ADDRESS_SIZE,
	[0xf0] = PREFIX_IGNORED, [0xf2] = PREFIX_F2,	       [0xf3] = PREFIX_F3,
	[0x62] = PREFIX_VEX,	 [0xc4 ... 0xc5] = PREFIX_VEX,
};

/* Makes the trace end when it reaches this instruction. The first reason is kept. */
INLINE int refuse(struct lookahead *la, enum stop_reason reason)
{
	if (la->decoding.refusal == STOP_LENGTH)
		la->decoding.refusal = reason;
	return 0;
}

/*
 * Reads the next byte. Until decoding ends, the instruction's `length` counts the bytes read so
 * far.
 */
INLINE __u64 take_byte(struct lookahead *la)
{
	return code_at(la, FRESH(la->instruction.length)++) & 0xff;
}

ROUTINE int decode_prefixes(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	NO_UNROLL
	for (int i = 0; i < LONGEST_INSTRUCTION; i++) {
		__u64 byte = code_at(la, i) & 0xff, kind = AT(prefix_kinds, byte);

		if (!kind || kind == PREFIX_VEX)
			break;
		instruction->length++;
		instruction->prefixes |= kind;
		/* REX counts only as the last prefix. */
		instruction->rex = byte & -(kind / PREFIX_REX);
	}
	__u64 prefixes = FRESH(instruction->prefixes);

	/* Which of two rival prefixes wins is not specified. */
	if ((prefixes & PREFIX_F2 && prefixes & PREFIX_F3) ||
	    (prefixes & PREFIX_FS && prefixes & PREFIX_GS))
		refuse(la, STOP_UNMODELLED);
	return 0;
}

INLINE void decode_legacy_opcode(struct lookahead *la)
{
	struct instruction *instruction = &la->instruction;
	__u64 bytes = code_at(la, instruction->length), prefixes = instruction->prefixes;
	__u64 escaped = is_equal(bytes & 0xff, 0x0f);
	__u64 escaped_twice = is_equal(bytes & 0xfdff, 0x380f);
	__u64 repeats = prefixes / PREFIX_F3 & 3;

	instruction->map = escaped + escaped_twice * (1 + (bytes >> 9 & 1));
	instruction->opcode = bytes >> 8 * (escaped + escaped_twice);
	instruction->length += 1 + escaped + escaped_twice;
	instruction->vector_size = 16;
	instruction->selector =
		blend(smear(repeats), SELECT_66 + repeats, prefixes & PREFIX_OPERAND_SIZE) & 3;
}

/* The byte that ends VEX, and that is the middle one of EVEX. */
INLINE void decode_vex_operand(struct instruction *instruction, __u64 byte)
{
	instruction->vvvv = ~byte >> 3 & 15;
	instruction->vector_size = 16 << (byte >> 2 & 1);
	instruction->selector = byte & 3;
}

INLINE void decode_evex_tail(struct lookahead *la, __u64 first)
{
	struct instruction *instruction = &la->instruction;
	__u64 last = take_byte(la);

	/* These bits have other meanings in APX and AVX10.2. */
	if (first & 8 || instruction->vector_size != 32)
		refuse(la, STOP_UNMODELLED);
	instruction->encoding = ENCODING_EVEX;
	instruction->reg = ~first & 16;
	instruction->rm = ~first >> 2 & 16;
	instruction->vvvv |= (~last & 8) << 1;
	instruction->vector_size = 16 << (last >> 5 & 3);
	instruction->mask = last & 7;
	instruction->broadcast = last >> 4 & 1;
	instruction->zeroing = last >> 7;
}

ROUTINE int decode_vex_opcode(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 escape = take_byte(la), first = take_byte(la);

	instruction->encoding = ENCODING_VEX;
	if (escape == 0xc5) {
		instruction->rex = REX_PRESENT | (~first >> 5 & REX_R);
		instruction->map = MAP_0F;
		decode_vex_operand(instruction, first);
	} else {
		__u64 second = take_byte(la);

		instruction->rex = REX_PRESENT | (~first >> 5 & 7) | (second >> 4 & REX_W);
		instruction->map = first & (escape == 0x62 ? 7 : 31);
		decode_vex_operand(instruction, second);
		if (escape == 0x62)
			decode_evex_tail(la, first);
	}
	instruction->opcode = take_byte(la);
	if (FRESH(instruction->map) == MAP_BASE || instruction->map > MAP_0F3A)
		refuse(la, STOP_UNMODELLED);
	return 0;
}

/* The parts of an instruction that are needed to fill in its row of opcodes.h. */
struct parts {
	const struct opcode *row;
	const struct sizes *sizes;
	const struct plain_prefix *prefix;
	__u64 end; /* The position in the pool after the bytes read so far. */
	__u64 reg, rm;
	__u64 in_memory;
	__u64 address; /* Its base, index and scale, in a micro-operation's head. */
	__u64 displacement, immediate;
};

INLINE const struct opcode *row_at(__u64 number)
{
	number = opaque(number);
	return pinned(&opcodes[number < ROW_UNMODELLED ? number : ROW_UNMODELLED]);
}

INLINE const struct plain_prefix *prefix_of(__u64 bytes)
{
	return pinned(&plain_prefixes[bytes & 0xff]);
}

INLINE const struct lead *lead_of(__u64 bytes)
{
	return pinned(&leads[bytes & 0xff]);
}

/* `bytes` begin with an opcode of one or two bytes. */
INLINE __u64 row_after(const struct lead *lead, __u64 bytes)
{
	return lead->row + (bytes >> lead->shift & lead->mask);
}

INLINE __u64 reg_in(const struct parts *parts, __u64 modrm)
{
	return (modrm >> 3 & 7) + parts->prefix->reg;
}

INLINE __u64 rm_in(const struct parts *parts, __u64 modrm)
{
	return (modrm & 7) + parts->prefix->rm;
}

INLINE bool is_in_memory(const struct parts *parts, __u64 modrm)
{
	return (modrm & 0xff) < parts->row->memory_limit;
}

/* `bytes` begin with ModRM. */
INLINE void decode_address(struct lookahead *la, struct parts *parts, __u64 bytes)
{
	const struct address_mode *mode = pinned(&address_modes[bytes & 0xff]);
	__u64 sib = (((bytes >> 8 & 0xff) | parts->prefix->index) & mode->sib_mask) | mode->sib;
	__u64 address = AT(scaled_indexes, sib);

	parts->end += mode->length;
	if (rarely((sib & 7) == mode->absent_base)) {
		parts->end += 4;
		parts->displacement = code_before(la, parts->end) >> 32;
		/* Without SIB, the displacement is relative to the next instruction. */
		if (!mode->sib_mask)
			parts->displacement += la->ip + (parts->end - la->builder.position) +
					       parts->sizes->immediate;
		address += ZERO - RBP;
	} else {
		parts->displacement =
			(code_before(la, parts->end) >> mode->excess) * mode->has_displacement;
		address += parts->prefix->rm;
	}
	parts->address = address << UOP_BIT(a);
}

INLINE void decode_immediate(struct lookahead *la, struct parts *parts)
{
	__u64 size = parts->sizes->immediate;

	parts->end += size;
	parts->immediate =
		(code_before(la, parts->end) >> excess_bits(size)) * parts->row->has_immediate +
		parts->row->implied;
}

/* Vector instructions are so regular that they share three rows. */
INLINE __u64 vector_row(__u64 opcode)
{
	if (opcode == 0x177)
		return ROW_ZERO_UPPER;
	if (opcode >= 0x300 || (opcode >= 0x170 && opcode <= 0x173) ||
	    (opcode >= 0x1c2 && opcode <= 0x1c6))
		return ROW_VECTOR_WITH_IMMEDIATE;
	return ROW_VECTOR;
}

/* The general-purpose instructions that have a VEX prefix. */
INLINE __u64 bit_manipulation_row(__u64 opcode, __u64 selector)
{
	if (opcode == 0x2f7 && selector != SELECT_NONE)
		return ROW_SHLX + selector - SELECT_66;
	if (opcode == 0x3f0 && selector == SELECT_F2)
		return ROW_RORX;
	return opcode < 0x300 ? ROW_BIT_MANIPULATION : ROW_UNMODELLED;
}

ROUTINE __u64 find_opcode_row(struct lookahead *la)
{
	if (!la)
		return 0;
	const struct instruction *instruction = &la->instruction;
	__u64 opcode = full_opcode(instruction);
	bool is_general = opcode >= 0x200 && instruction->opcode >= 0xf0;

	if (instruction->encoding == ENCODING_VEX && is_general)
		return bit_manipulation_row(opcode, instruction->selector);
	if (instruction->encoding != ENCODING_LEGACY)
		return vector_row(opcode);
	if (opcode == 0x2f0 || opcode == 0x2f1)
		return ROW_BYTE_ORDER;
	if (opcode == 0x2f6)
		return ROW_ADD_WITH_FLAG;
	if (opcode >= 0x200 || (opcode >= 0x100 && !opcodes[bounded(opcode, ROW_80)].sizes[0].size))
		return vector_row(opcode);
	if (opcode >= 0x100)
		return opcode;
	return row_after(lead_of(opcode), code_at(la, instruction->length - 1));
}

INLINE struct parts load_parts(struct lookahead *la)
{
	const struct decoding *decoding = &la->decoding;
	const struct opcode *row = row_at(FRESH(decoding->row));

	return (struct parts){row,
			      pinned(&AT(row->sizes, decoding->width)),
			      prefix_of(la->instruction.rex),
			      instruction_position(la) + la->instruction.length,
			      FRESH(decoding->reg),
			      FRESH(decoding->rm),
			      la->instruction.in_memory,
			      decoding->address,
			      decoding->displacement,
			      decoding->immediate};
}

INLINE void decode_places(struct instruction *instruction, __u64 operands)
{
	__u64 rm = sized_rm_place(instruction, instruction->size);
	__u64 reg = register_place(instruction, instruction->reg, instruction->size);

	if (operands == G_E)
		set_places(instruction, reg, rm);
	else if (operands == E_G)
		set_places(instruction, rm, reg);
	else
		set_places(instruction, rm, operands == Z_ACCUMULATOR ? RAX : PLACE_IMMEDIATE);
}

/*
 * Rewrites a move between the accumulator and an absolute address as the ordinary move with a ModRM
 * byte.
 */
INLINE void rewrite_absolute_move(struct lookahead *la)
{
	if (la->instruction.prefixes & PREFIX_ADDRESS_SIZE)
		refuse(la, STOP_UNMODELLED);
	la->decoding.row = 0x88 + (la->instruction.opcode % 4 ^ 2);
	la->decoding.displacement = la->decoding.immediate;
	la->decoding.reg = RAX;
	la->instruction.in_memory = true;
	la->instruction.operation = OP_NONE;
}

/* Fills the rest of la->instruction and la->decoding, once the row is known. */
ROUTINE int decode_rest(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	struct decoding *decoding = &la->decoding;
	struct parts parts = load_parts(la);
	__u64 bytes = code_at(la, instruction->length - 1);

	instruction->modrm = bytes >> 8;
	bytes >>= parts.row->modrm_bits;
	parts.end += parts.row->modrm_bits / 8;
	instruction->reg |= decoding->reg = reg_in(&parts, bytes);
	instruction->rm |= decoding->rm = rm_in(&parts, bytes);
	instruction->in_memory = is_in_memory(&parts, bytes);
	if (instruction->in_memory)
		decode_address(la, &parts, bytes);
	decode_immediate(la, &parts);
	instruction->length = parts.end - instruction_position(la);
	instruction->immediate = decoding->immediate = parts.immediate;
	instruction->operation = parts.row->operation;
	instruction->size = parts.sizes->size;
	decoding->address = parts.address;
	decoding->displacement = parts.displacement;
	return 0;
}

/* Decodes any instruction into la->instruction and la->decoding. */
INLINE void decode_instruction(struct lookahead *la)
{
	struct instruction *instruction = &la->instruction;
	struct decoding *decoding = &la->decoding;

	*instruction = (struct instruction){0};
	*decoding = (struct decoding){.address = address_head(ZERO, ZERO, 0)};
	decode_prefixes(la);
	if (AT(prefix_kinds, code_at(la, instruction->length)) == PREFIX_VEX)
		decode_vex_opcode(la);
	else
		decode_legacy_opcode(la);
	decoding->row = find_opcode_row(la);
	decoding->width = instruction->rex / REX_W & 1;
	if (!decoding->width && decoding->row - ROW_VECTOR > (__u64)ROW_RORX - ROW_VECTOR)
		decoding->width = (instruction->prefixes & PREFIX_OPERAND_SIZE) * WIDTH_16;
	decode_rest(la);
	decode_places(instruction, row_at(FRESH(decoding->row))->operands);
	if (rarely(FRESH(instruction->length) > LONGEST_INSTRUCTION)) {
		refuse(la, STOP_FAULT);
		instruction->length = LONGEST_INSTRUCTION;
	}
	if (rarely(!FRESH(instruction->size))) {
		refuse(la, STOP_UNMODELLED);
		/* The next byte may have chosen the row, so it must be known too. */
		instruction->length++;
	}
	if (rarely(FRESH(instruction->operation) == OP_MOVE_ABSOLUTE))
		rewrite_absolute_move(la);
}

/* Emits a micro-operation whose address is the one in la->decoding. */
INLINE struct uop *emit_access(struct lookahead *la, enum uop_code code, __u64 to, __u64 size)
{
	return emit_head(la, SLOT_SIZE,
			 la->decoding.address | code | to << UOP_BIT(to) | sized_head(size),
			 la->decoding.displacement);
}
