/* Takes an instruction's bytes apart, into la->instruction, whose `length` is the cursor. */
#pragma once

#include "../draft.h"

#define LONGEST_INSTRUCTION 15
#define BREAKPOINT 0xcc

/* Not an enum prefix: these bytes begin an encoding of their own. */
#define PREFIX_VEX 0xff

TABLE __u8 prefix_kinds[256] = {
	[0x26] = PREFIX_IGNORED, [0x2e] = PREFIX_IGNORED,      [0x36] = PREFIX_IGNORED,
	[0x3e] = PREFIX_IGNORED, [0x40 ... 0x4f] = PREFIX_REX, [0x64] = PREFIX_FS,
	[0x65] = PREFIX_GS,	 [0x66] = PREFIX_OPERAND_SIZE, [0x67] = PREFIX_ADDRESS_SIZE,
	[0xf0] = PREFIX_IGNORED, [0xf2] = PREFIX_F2,	       [0xf3] = PREFIX_F3, [0x62] = PREFIX_VEX, [0xc4 ... 0xc5] = PREFIX_VEX,
};

/* A trace will end when it reaches the instruction. The first reason stands. */
INLINE int refuse(struct lookahead *la, enum stop_reason reason)
{
	if (la->decoding.refusal == STOP_LENGTH)
		la->decoding.refusal = reason;
	return 0;
}

/* The next `size` bytes of the instruction, at least one, sign-extended. */
INLINE __u64 take_code(struct lookahead *la, __u64 size)
{
	__u64 position = FRESH(la->instruction.length);

	la->instruction.length = position + size;
	return sign_extend(code_at(la, position), size);
}

INLINE __u64 take_byte(struct lookahead *la)
{
	return take_code(la, 1) & 0xff;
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
	__u64 escaped = 1 - is_nonzero((bytes & 0xff) ^ 0x0f);
	__u64 escaped_twice = 1 - is_nonzero((bytes & 0xfdff) ^ 0x380f);
	__u64 repeats = prefixes / PREFIX_F3 & 3;

	instruction->map = escaped + escaped_twice * (1 + (bytes >> 9 & 1));
	instruction->opcode = bytes >> 8 * (escaped + escaped_twice);
	instruction->length += 1 + escaped + escaped_twice;
	instruction->vector_size = 16;
	instruction->selector = blend(smear(repeats), SELECT_66 + repeats, prefixes & PREFIX_OPERAND_SIZE) & 3;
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

/* Nearly every instruction has no prefix but REX, which is taken without a branch. */
INLINE void decode_opcode(struct lookahead *la)
{
	struct instruction *instruction = &la->instruction;
	__u64 bytes = code_at(la, 0), has_rex = 1 - is_nonzero((bytes & 0xf0) ^ REX_PRESENT);

	if (rarely(AT(prefix_kinds, bytes >> has_rex * 8))) {
		decode_prefixes(la);
		if (AT(prefix_kinds, code_at(la, instruction->length)) == PREFIX_VEX) {
			decode_vex_opcode(la);
			return;
		}
	} else {
		instruction->rex = bytes & -has_rex;
		instruction->length = has_rex;
	}
	decode_legacy_opcode(la);
}

/* A signed number of 0 to 8 bytes. */
INLINE __u64 take_number(struct lookahead *la, __u64 size)
{
	return take_code(la, size) & smear(size);
}

/* Returns 1 if the address is relative to the next instruction, which is not yet known. */
INLINE __u64 decode_address(struct lookahead *la, __u64 bytes)
{
	struct decoding *decoding = &la->decoding;
	__u64 rex = la->instruction.rex, mod = bytes >> 6 & 3;
	__u64 has_sib = 1 - is_nonzero((bytes & 7) ^ RSP);
	__u64 index = (bytes >> 11 & 7) | (rex & REX_X) << 2, base = bytes >> has_sib * 8 & 7;
	__u64 lacks_base = 1 - is_nonzero((mod << 3 | base) ^ RBP), root = mod + lacks_base * 2;

	la->instruction.in_memory = true;
	la->instruction.length += has_sib;
	decoding->index = blend(-has_sib & smear(index ^ RSP), index, ZERO);
	decoding->scale = bytes >> 14 & 3;
	decoding->base = blend(-lacks_base, ZERO, base | (rex & REX_B) << 3);
	decoding->displacement = take_number(la, root * root);
	decoding->short_displacement = decoding->displacement & -(mod & 1);
	return lacks_base & ~has_sib;
}

INLINE __u64 decode_modrm(struct lookahead *la, __u64 has_modrm)
{
	struct instruction *instruction = &la->instruction;
	__u64 bytes = code_at(la, instruction->length), rex = instruction->rex;
	/* Without the byte, the low bits of the opcode name a register as r/m would. */
	__u64 modrm = blend(-has_modrm, bytes & 0xff, 0xc0 | (instruction->opcode & 7));

	instruction->length += has_modrm;
	instruction->modrm = modrm;
	instruction->reg |= (modrm >> 3 & 7) | (rex & REX_R) << 1;
	instruction->rm |= (modrm & 7) | (rex & REX_B) << 3;
	return opaque(modrm) < 0xc0 ? decode_address(la, bytes) : 0;
}

/* The places that an operand can have, each at its bit position in a word. */
enum candidate {
	IN_RM = 0,
	IN_REG = 8,
	IN_ACCUMULATOR = 16,
	IN_IMMEDIATE = 24,
	IN_MEMORY = 32,
};

TABLE __u8 operand_candidates[16][2] = {
	[NO_OPERANDS] = {IN_IMMEDIATE, IN_IMMEDIATE},
	[ACCUMULATOR_IMMEDIATE] = {IN_ACCUMULATOR, IN_IMMEDIATE},
	[ACCUMULATOR_OFFSET] = {IN_ACCUMULATOR, IN_MEMORY},
	[OFFSET_ACCUMULATOR] = {IN_MEMORY, IN_ACCUMULATOR},
	[Z_IMMEDIATE] = {IN_RM, IN_IMMEDIATE},
	[Z_ACCUMULATOR] = {IN_RM, IN_ACCUMULATOR},
	[E_G] = {IN_RM, IN_REG},
	[G_E] = {IN_REG, IN_RM},
	[E_IMMEDIATE] = {IN_RM, IN_IMMEDIATE},
};

INLINE void decode_places(struct instruction *instruction, __u64 operands)
{
	const __u8 *chosen = AT(operand_candidates, operands);
	__u64 candidates = sized_rm_place(instruction, instruction->size) << IN_RM |
			   register_place(instruction, instruction->reg, instruction->size) << IN_REG |
			   (__u64)PLACE_IMMEDIATE << IN_IMMEDIATE | (__u64)PLACE_MEMORY << IN_MEMORY;

	set_places(instruction, candidates >> chosen[0] % 64, candidates >> chosen[1] % 64);
}

/* In bytes, by enum immediate and by the operand's size. */
TABLE __u8 immediate_sizes[8][16] = {
	[IMM_8] = {[1 ... 8] = 1},
	[IMM_16] = {[1 ... 8] = 2},
	[IMM_32] = {[1 ... 8] = 4},
	[IMM_64] = {[1 ... 8] = 8},
	[IMM_SIZED] = {[1] = 1, [2] = 2, [4 ... 8] = 4},
	[IMM_IF_TEST] = {[1] = 1, [2] = 2, [4 ... 8] = 4},
	[IMM_FULL] = {[1] = 1, [2] = 2, [4] = 4, [8] = 8},
};

INLINE __u64 immediate_size(const struct instruction *instruction, __u64 immediate)
{
	return AT(AT(immediate_sizes, immediate), instruction->size) &
	       (smear(immediate ^ IMM_IF_TEST) | ~smear(opcode_extension(instruction) / 2));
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

INLINE __u64 operand_size(const struct instruction *instruction, __u64 byte_sized)
{
	__u64 narrow = 4 >> (instruction->prefixes & PREFIX_OPERAND_SIZE);

	return blend(-byte_sized, 1, blend(smear(instruction->rex & REX_W), 8, narrow));
}

/* The address of the instruction after the one that is being decoded. */
INLINE __u64 following_address(const struct lookahead *la)
{
	return la->ip + la->draft.offset + la->instruction.length;
}

INLINE void decode_instruction(struct lookahead *la)
{
	struct instruction *instruction = &la->instruction;

	*instruction = (struct instruction){0};
	la->decoding = (struct decoding){.base = ZERO, .index = ZERO};
	decode_opcode(la);

	struct opcode opcode = AT(opcodes, OPCODE(FRESH(instruction->map), FRESH(instruction->opcode)));

	instruction->size = operand_size(instruction, opcode.byte_sized);
	if (rarely(opcode.operation == OP_VECTOR || instruction->encoding != ENCODING_LEGACY)) {
		opcode = vector_opcode(instruction);
		instruction->size = 4 << (instruction->rex / REX_W & 1);
	}
	instruction->operation = opcode.operation;
	la->decoding.row = opcode;

	__u64 relative = decode_modrm(la, opaque(E_G - 1 - (__u64)FRESH(la->decoding.row.operands)) >> 63);

	la->decoding.immediate = take_number(la, immediate_size(instruction, FRESH(la->decoding.row.immediate)));
	la->decoding.displacement += following_address(la) & -relative;
	instruction->immediate = la->decoding.immediate;
	decode_places(instruction, FRESH(la->decoding.row.operands));
	if (rarely(instruction->length > LONGEST_INSTRUCTION))
		refuse(la, STOP_FAULT);
}

/* A micro-operation on the address of the instruction's operand in memory. */
INLINE struct uop addressing(const struct lookahead *la, enum uop_code code, __u64 to, __u64 size)
{
	const struct decoding *decoding = &la->decoding;

	return (struct uop){code, to, decoding->base, decoding->index, decoding->scale, size,
			    .immediate = decoding->displacement};
}
