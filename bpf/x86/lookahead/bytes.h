/*
 * Lookup tables that decode an instruction's first byte, its ModRM byte and its SIB byte without
 * branches.
 */
#pragma once

#include "opcodes.h"

/* clang-format off */

#define EACH_OF_4(ROW, n) ROW(n), ROW((n) + 1), ROW((n) + 2), ROW((n) + 3)
#define EACH_OF_16(ROW, n) \
	EACH_OF_4(ROW, n), EACH_OF_4(ROW, (n) + 4), EACH_OF_4(ROW, (n) + 8), EACH_OF_4(ROW, (n) + 12)
#define EACH_OF_64(ROW, n) \
	EACH_OF_16(ROW, n), EACH_OF_16(ROW, (n) + 16), EACH_OF_16(ROW, (n) + 32), EACH_OF_16(ROW, (n) + 48)
#define EACH_OF_256(ROW, n) \
	EACH_OF_64(ROW, n), EACH_OF_64(ROW, (n) + 64), EACH_OF_64(ROW, (n) + 128), EACH_OF_64(ROW, (n) + 192)

#define IS_REX(byte) ((byte) >> 4 == REX_PRESENT >> 4)
#define HAS(byte, bit) (IS_REX(byte) && ((byte) & (bit)) != 0)

/* What a byte means as an instruction's first. Only REX and 66 have an effect here. */
#define PREFIX(byte) { \
	.bits = 8 * (IS_REX(byte) || (byte) == 0x66), \
	.width = sizeof(struct sizes) * ((byte) == 0x66 ? WIDTH_16 : HAS(byte, REX_W)), \
	.reg = 8 * HAS(byte, REX_R), .rm = 8 * HAS(byte, REX_B), .index = 0x100 * HAS(byte, REX_X), \
	.high_bytes = IS_REX(byte) ? 0 : 0xff}

TABLE struct plain_prefix {
	__u8 bits;	 /* The prefix's length in bits: 8, or 0 if the byte is none. */
	__u8 width;	 /* The byte offset, in a row of opcodes.h, of the sizes that it selects. */
	__u8 reg, rm;	 /* Added to the numbers of registers. */
	__u16 index;	 /* Added to SIB. */
	__u8 high_bytes; /* A mask for the row's high_bytes. With REX there is no AH to BH. */
} __attribute__((aligned(8))) plain_prefixes[256] LINE_ALIGNED = {EACH_OF_256(PREFIX, 0)};

/* The first of the 8 rows among which the reg field chooses, or 0. */
#define GROUP(byte) ( \
	(byte) == 0x80 ? ROW_80 : (byte) == 0x81 ? ROW_81 : (byte) == 0x83 ? ROW_83 : (byte) == 0x8f ? ROW_8F : \
	(byte) / 2 == 0xc0 / 2 ? ROW_C0 + (byte) % 2 * 8 : (byte) / 2 == 0xc6 / 2 ? ROW_C6 + (byte) % 2 * 8 : \
	(byte) / 4 == 0xd0 / 4 ? ROW_D0 + (byte) % 4 * 8 : (byte) / 2 == 0xf6 / 2 ? ROW_F6 + (byte) % 2 * 8 : \
	(byte) / 2 == 0xfe / 2 ? ROW_FE + (byte) % 2 * 8 : 0)
#define LEAD(byte) { \
	.row = (byte) == 0x0f ? OPCODE(MAP_0F, 0) : GROUP(byte) ?: (byte), \
	.shift = (byte) == 0x0f ? 8 : 8 + 3, .mask = (byte) == 0x0f ? 0xff : GROUP(byte) ? 7 : 0, \
	.escape_bits = 8 * ((byte) == 0x0f)}

/*
 * Leads from an opcode's first byte to its row. The bits that `shift` and `mask` pick from the next
 * byte are added to `row`.
 */
TABLE struct lead {
	__u16 row;
	__u8 shift, mask;
	__u8 escape_bits;
} __attribute__((aligned(8))) leads[256] LINE_ALIGNED = {EACH_OF_256(LEAD, 0)};

#define NO_INDEX (RSP << 3)
#define HAS_SIB(modrm) ((modrm) % 8 == RSP)
#define DISPLACEMENT(modrm) ((modrm) >> 6 == 2 ? 4 : (modrm) >> 6 == 1)
#define MODE(modrm) { \
	.sib_mask = HAS_SIB(modrm) ? 0x1ff : 0, .sib = HAS_SIB(modrm) ? 0 : NO_INDEX | (modrm) % 8, \
	.length = HAS_SIB(modrm) + DISPLACEMENT(modrm), .excess = -8 * DISPLACEMENT(modrm) & 63, \
	.has_displacement = DISPLACEMENT(modrm) != 0, .absent_base = (modrm) >> 6 == 0 ? RBP : 8}

/* The addressing mode of each ModRM byte. */
TABLE struct address_mode {
	__u16 sib_mask;
	__u8 sib;    /* If there is no SIB byte, this is the one that would mean the same. */
	__u8 length; /* The length of SIB and the displacement together. */
	__u8 excess, has_displacement;
	__u8 absent_base; /* This base stands for four more bytes of displacement instead. */
} __attribute__((aligned(8))) address_modes[256] LINE_ALIGNED = {EACH_OF_256(MODE, 0)};

#define INDEX(sib) (((sib) >> 3 & 7) | (sib) >> 8 << 3)
#define SCALED(sib) ((sib) % 8 | (INDEX(sib) == RSP ? ZERO : INDEX(sib)) << 8 | ((sib) >> 6 & 3) << 16)

/* For each SIB byte, with REX.X above it, the fields `a`, `b` and `variant` of a struct uop. */
TABLE __u32 scaled_indexes[512] LINE_ALIGNED = {EACH_OF_256(SCALED, 0), EACH_OF_256(SCALED, 256)};

/* clang-format on */

#undef EACH_OF_4
#undef EACH_OF_16
#undef EACH_OF_64
#undef EACH_OF_256
#undef IS_REX
#undef HAS
#undef PREFIX
#undef GROUP
#undef LEAD
#undef NO_INDEX
#undef HAS_SIB
#undef DISPLACEMENT
#undef MODE
#undef INDEX
#undef SCALED
