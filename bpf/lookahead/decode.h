/* Turns the bytes at la->ip into la->instruction. Its `length` is the cursor meanwhile. */
#pragma once

#include "opcodes.h"
#include "operands.h"

#define LONGEST_INSTRUCTION 15
#define BREAKPOINT 0xcc

enum prefix {
	PREFIX_OPERAND_SIZE = 1 << 0,
	PREFIX_ADDRESS_SIZE = 1 << 1,
	PREFIX_F3 = 1 << 2,
	PREFIX_F2 = 1 << 3,
	PREFIX_FS = 1 << 4,
	PREFIX_GS = 1 << 5,
	PREFIX_IGNORED = 1 << 6, /* The other segments, and lock: a trace has one thread. */
	PREFIX_REX = 1 << 7,
};

enum rex {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
	REX_PRESENT = 0x40
};

TABLE __u8 prefix_kinds[256] = {
	[0x26] = PREFIX_IGNORED, [0x2e] = PREFIX_IGNORED,      [0x36] = PREFIX_IGNORED,
	[0x3e] = PREFIX_IGNORED, [0x40 ... 0x4f] = PREFIX_REX, [0x64] = PREFIX_FS,
	[0x65] = PREFIX_GS,	 [0x66] = PREFIX_OPERAND_SIZE, [0x67] = PREFIX_ADDRESS_SIZE,
	[0xf0] = PREFIX_IGNORED, [0xf2] = PREFIX_F2,	       [0xf3] = PREFIX_F3,
};

INLINE __u64 full_opcode(const struct instruction *instruction)
{
	return OPCODE(instruction->map, instruction->opcode);
}

/* The next `size` bytes of the instruction, at least one, sign-extended. */
INLINE __u64 take_code(struct lookahead *la, __u64 size)
{
	__u64 position = bounded(FRESH(la->instruction.length), 32);

	la->instruction.length = position + size;
	return sign_extend(*(unaligned_u64 *)&la->code[position], size);
}

INLINE __u64 take_byte(struct lookahead *la)
{
	return take_code(la, 1) & 0xff;
}

/* Takes the prefixes and the first byte after them. */
ROUTINE __u64 decode_prefixes(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	NO_UNROLL
	for (int i = 0; i < LONGEST_INSTRUCTION; i++) {
		__u64 byte = take_byte(la), kind = AT(prefix_kinds, byte);

		if (!kind)
			return byte;
		instruction->prefixes |= kind;
		/* REX counts only as the last prefix. */
		instruction->rex = byte & -(kind / PREFIX_REX);
	}
	return stop_trace(la, STOP_FAULT);
}

INLINE void decode_legacy_opcode(struct lookahead *la, __u64 byte)
{
	struct instruction *instruction = &la->instruction;
	__u64 prefixes = instruction->prefixes;

	if (byte == 0x0f) {
		instruction->map = MAP_0F;
		byte = take_byte(la);
		if (byte == 0x38 || byte == 0x3a) {
			instruction->map = byte == 0x38 ? MAP_0F38 : MAP_0F3A;
			byte = take_byte(la);
		}
	}
	instruction->opcode = byte;
	instruction->vector_size = 16;
	if (prefixes & PREFIX_F3)
		instruction->selector = SELECT_F3;
	else if (prefixes & PREFIX_F2)
		instruction->selector = SELECT_F2;
	else
		instruction->selector = (prefixes & PREFIX_OPERAND_SIZE) * SELECT_66;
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
		stop_trace(la, STOP_UNMODELLED);
	instruction->encoding = ENCODING_EVEX;
	instruction->reg = ~first & 16;
	instruction->rm = ~first >> 2 & 16;
	instruction->vvvv |= (~last & 8) << 1;
	instruction->vector_size = 16 << (last >> 5 & 3);
	instruction->mask = last & 7;
	instruction->broadcast = last >> 4 & 1;
	instruction->zeroing = last >> 7;
}

INLINE void decode_vex_opcode(struct lookahead *la, __u64 escape)
{
	struct instruction *instruction = &la->instruction;
	__u64 first = take_byte(la);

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
		stop_trace(la, STOP_UNMODELLED);
}

ROUTINE int decode_opcode(struct lookahead *la, __u64 byte)
{
	if (!la)
		return 0;
	__u64 prefixes = la->instruction.prefixes;

	/* Which of two rival prefixes wins is not specified. */
	if ((prefixes & PREFIX_F2 && prefixes & PREFIX_F3) ||
	    (prefixes & PREFIX_FS && prefixes & PREFIX_GS))
		return stop_trace(la, STOP_UNMODELLED);
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62)
		decode_vex_opcode(la, byte);
	else
		decode_legacy_opcode(la, byte);
	return 0;
}

INLINE void add_to_address(struct lookahead *la, __u64 number, __u64 scale)
{
	struct value term = whole_register(la, number);

	la->instruction.address.bits += term.bits << scale;
	la->instruction.address.unknown |= term.unknown << scale;
}

/* Returns whether the address is relative to the next instruction, which is not yet known. */
ROUTINE int decode_modrm(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 modrm = take_byte(la), mod = modrm >> 6, base = modrm & 7, rex = instruction->rex;

	instruction->modrm = modrm;
	instruction->reg |= (modrm >> 3 & 7) | (rex & REX_R) << 1;
	instruction->rm |= base | (rex & REX_B) << 3;
	if (mod == 3)
		return false;
	instruction->in_memory = true;
	if (base == RSP) {
		__u64 sib = take_byte(la), index = (sib >> 3 & 7) | (rex & REX_X) << 2;

		if (index != RSP)
			add_to_address(la, index, sib >> 6);
		base = sib & 7;
	}
	if (mod == 0 && base == RBP) {
		instruction->address.bits += take_code(la, 4);
		return (modrm & 7) == RBP;
	}
	add_to_address(la, base | (rex & REX_B) << 3, 0);
	if (mod == 1) {
		instruction->short_displacement = take_code(la, 1);
		instruction->address.bits += instruction->short_displacement;
	} else if (mod == 2) {
		instruction->address.bits += take_code(la, 4);
	}
	return false;
}

/* Without REX, byte registers 4 to 7 are AH to BH. */
INLINE __u64 register_place(const struct instruction *instruction, __u64 number, __u64 size)
{
	number %= 16;
	return size == 1 && !instruction->rex && number >= 4 ? PLACE_AH + number - 4 : number;
}

INLINE __u64 sized_rm_place(const struct instruction *instruction, __u64 size)
{
	return instruction->in_memory ? PLACE_MEMORY
				      : register_place(instruction, instruction->rm, size);
}

INLINE void set_places(struct instruction *instruction, __u64 destination, __u64 source)
{
	instruction->destination = destination;
	instruction->source = source;
}

ROUTINE int decode_places(struct lookahead *la, __u64 operands)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 size = instruction->size;

	if (operands == Z_IMMEDIATE || operands == Z_ACCUMULATOR) {
		__u64 number = (instruction->opcode & 7) | (instruction->rex & REX_B) << 3;

		set_places(instruction, register_place(instruction, number, size),
			   operands == Z_IMMEDIATE ? PLACE_IMMEDIATE : RAX);
	} else if (operands == G_E) {
		set_places(instruction, register_place(instruction, instruction->reg, size),
			   sized_rm_place(instruction, size));
	} else if (operands == E_G) {
		set_places(instruction, sized_rm_place(instruction, size),
			   register_place(instruction, instruction->reg, size));
	} else if (operands == E_IMMEDIATE) {
		set_places(instruction, sized_rm_place(instruction, size), PLACE_IMMEDIATE);
	} else if (operands == ACCUMULATOR_IMMEDIATE) {
		set_places(instruction, RAX, PLACE_IMMEDIATE);
	} else if (operands != NO_OPERANDS) {
		bool loads = operands == ACCUMULATOR_OFFSET;

		if (instruction->prefixes & PREFIX_ADDRESS_SIZE)
			return stop_trace(la, STOP_UNMODELLED);
		instruction->address = known(instruction->immediate);
		set_places(instruction, loads ? RAX : PLACE_MEMORY, loads ? PLACE_MEMORY : RAX);
	}
	return 0;
}

INLINE __u64 immediate_size(const struct instruction *instruction, __u64 immediate)
{
	__u64 size = FRESH(instruction->size);

	switch (immediate) {
	case IMM_32:
		return 4;
	case IMM_64:
		return 8;
	case IMM_FULL:
		return size;
	case IMM_IF_TEST:
		if (opcode_extension(instruction) > 1)
			return 0;
		__attribute__((fallthrough));
	case IMM_SIZED:
		return size < 4 ? size : 4;
	default:
		return immediate;
	}
}

ROUTINE int decode_operands(struct lookahead *la, __u64 operands, __u64 immediate)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 relative = operands >= E_G ? decode_modrm(la) : false;
	__u64 size = immediate_size(instruction, immediate);

	instruction->immediate = take_code(la, size) & smear(size);
	instruction->next = la->ip + instruction->length;
	instruction->address.bits += instruction->next & smear(relative);
	if (instruction->operation != OP_VECTOR)
		decode_places(la, operands);

	/* An unknown bit may carry into every higher one. */
	instruction->address.unknown |= -instruction->address.unknown;
	if (rarely(instruction->prefixes & PREFIX_ADDRESS_SIZE))
		instruction->address = truncated(instruction->address, 4);
	if (rarely(instruction->prefixes & (PREFIX_FS | PREFIX_GS)) &&
	    full_opcode(instruction) != 0x8d) {
		instruction->address.bits += la->fs_base;
		if (instruction->prefixes & (PREFIX_GS | PREFIX_IGNORED | PREFIX_ADDRESS_SIZE))
			instruction->address.unknown = ALL_BITS;
	}
	return 0;
}

/* Vector instructions are so regular that their table does not say which operands they have. */
INLINE struct opcode vector_opcode(const struct instruction *instruction)
{
	__u64 opcode = full_opcode(instruction);
	bool has_immediate = opcode >= 0x300 || (opcode >= 0x170 && opcode <= 0x173) ||
			     (opcode >= 0x1c2 && opcode <= 0x1c6);
	bool is_general = instruction->encoding == ENCODING_VEX && opcode >= 0x2f0 &&
			  instruction->opcode >= 0xf0;

	return (struct opcode){is_general ? OP_BIT_MANIPULATION : OP_VECTOR,
			       opcode == 0x177 ? NO_OPERANDS : G_E,
			       has_immediate ? IMM_8 : IMM_NONE, false};
}

INLINE __u64 operand_size(const struct instruction *instruction, bool byte_sized)
{
	if (byte_sized)
		return 1;
	if (instruction->rex & REX_W)
		return 8;
	return instruction->prefixes & PREFIX_OPERAND_SIZE ? 2 : 4;
}

ROUTINE int uncover_breakpoint(struct lookahead *la)
{
	if (!la)
		return 0;
	int hidden = LOOKAHEAD_HIDDEN_BYTE(la, la->ip);

	if (hidden >= 0)
		la->code[0] = hidden;
	return 0;
}

ROUTINE int decode_instruction(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	*instruction = (struct instruction){0};
	memory_read(la, la->ip, LONGEST_INSTRUCTION);
	((unaligned_u64 *)la->code)[0] = la->transfer.words[0];
	((unaligned_u64 *)la->code)[1] = la->transfer.words[1];
	if (rarely(la->code[0] == BREAKPOINT))
		uncover_breakpoint(la);
	decode_opcode(la, decode_prefixes(la));

	struct opcode opcode = AT(opcodes, full_opcode(instruction));

	if (opcode.operation == OP_VECTOR || instruction->encoding != ENCODING_LEGACY)
		opcode = vector_opcode(instruction);
	instruction->operation = opcode.operation;
	instruction->size = operand_size(instruction, opcode.byte_sized);
	if (instruction->operation == OP_VECTOR)
		instruction->size = instruction->rex & REX_W ? 8 : 4;
	decode_operands(la, opcode.operands, opcode.immediate);

	/* This reason overrides any other, which would have come from meaningless bytes. */
	if (la->transfer.unknown & low_bits(instruction->length) && la->stop != STOP_MEMORY_FULL)
		la->stop = STOP_UNREADABLE_CODE;
	if (instruction->length > LONGEST_INSTRUCTION)
		stop_trace(la, STOP_FAULT);
	return 0;
}
