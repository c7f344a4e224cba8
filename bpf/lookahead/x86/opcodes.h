/* The general-purpose opcodes: which operands each has, and which micro-operations it becomes. */
#pragma once

#include "../shifts.h"
#include "branch_record.h"

/* The widths that the prefixes choose among. */
enum width {
	WIDTH_32,
	WIDTH_64,
	WIDTH_16
};

/* What keeps an instruction without a prefix from the decoder's short way. */
enum obstacle {
	IF_IN_REGISTER = 1 << 0,
	IF_IN_MEMORY = 1 << 1,
	IF_REG_IS_HIGH = 1 << 2, /* It is a byte, so without REX it may be AH to BH. */
	IF_RM_IS_HIGH = 1 << 3,
	ALWAYS = IF_IN_REGISTER | IF_IN_MEMORY,
};

/*
 * An instruction becomes up to four micro-operations: an access to its operand in memory, the
 * prelude, the main one, and a store. A pattern is the first four bytes of a struct uop. The main
 * one's is completed by adding the numbers in reg and r/m, multiplied by their lanes.
 */
struct opcode {
	__u32 pattern, reg_lanes, rm_lanes;
	__u32 prelude; /* 0 for none. */
	struct sizes {
		__u8 variant, size, spare; /* As in struct uop. A size of 0 is not modelled. */
		__u8 operand, rm, immediate;
	} __attribute__((aligned(4))) sizes[4]; /* By enum width. */
	__u16 group_distance; /* The reg field chooses among 8 rows this far on, */
	__u8 is_group;	      /* if this is 1. */
	__u8 is_plain;	      /* 0 for a prefix, and for what is not modelled. */
	__u8 obstacles;
	__u8 has_modrm; /* Without it, the low bits of the opcode are r/m. */
	__u8 access;	/* The uop_code that takes the address, if has_access. */
	__u8 has_access, has_main, has_store;
	__u8 access_is_all; /* In memory, the access does it all, on reg. */
	__u8 is_relative;   /* The immediate counts from the next instruction. */
	__u8 implied;	    /* Added to the immediate. */
	__u8 operation;	    /* enum operation */
	__u8 operands;	    /* enum operands */
} LINE_ALIGNED;

/* The destination and source of a machine's operation. */
enum operands {
	NO_OPERANDS,
	Z_ACCUMULATOR,
	/* These have a ModRM byte. */
	E_G,
	G_E,
	E_IMMEDIATE,
};

/* Rows that no opcode leads to directly. */
enum extra_row {
	ROW_80 = 0x200,
	ROW_81 = ROW_80 + 8,
	ROW_83 = ROW_81 + 8,
	ROW_8F = ROW_83 + 8,
	ROW_C0 = ROW_8F + 8,
	ROW_C6 = ROW_C0 + 2 * 8,
	ROW_D0 = ROW_C6 + 2 * 8,
	ROW_F6 = ROW_D0 + 4 * 8,
	ROW_FE = ROW_F6 + 2 * 8,
	ROW_VECTOR = ROW_FE + 2 * 8,
	ROW_VECTOR_WITH_IMMEDIATE,
	ROW_ZERO_UPPER,
	ROW_BIT_MANIPULATION,
	ROW_SHLX,
	ROW_SARX,
	ROW_SHRX,
	ROW_RORX,
	ROW_BYTE_ORDER,
	ROW_ADD_WITH_FLAG,
	ROW_UNMODELLED,
	ROW_COUNT
};

/* clang-format off */

/* Operands, in the manuals' letters: E is r/m and G is reg. I is the immediate, alone. */
#define E 0x100
#define G 0x200
#define I ZERO
#define NO DISCARDED

/* Sizes in bytes, as functions of the operand size that the prefixes choose. */
#define V(size) (size)
#define B(size) 1
#define W(size) 2
#define D(size) 4
#define Q(size) ((size) == 2 ? 0 : 8) /* Intel and AMD disagree on 16-bit branches. */
#define Z(size) ((size) < 4 ? (size) : 4)
#define O(size) 8
#define N(size) 0

#define PATTERN(code, to, a, b) ((code) | ((to) & 0xff) << 8 | ((a) & 0xff) << 16 | ((b) & 0xff) << 24)
#define LANES(operand, to, a, b) PATTERN(0, (to) == (operand), (a) == (operand), (b) == (operand))
#define SIZES_AT(width, variant, SIZE, OPERAND, RM, IMMEDIATE) \
	{variant, SIZE(width), -8 * SIZE(width) & 63, OPERAND(width), RM(width), IMMEDIATE(width)}
#define SIZES(...) {SIZES_AT(4, __VA_ARGS__), SIZES_AT(8, __VA_ARGS__), SIZES_AT(2, __VA_ARGS__)}
#define LOADS(code, variant, b) ((code) == UOP_MOVE && !(variant) && (b) == E)
#define STORES(code, to, b) ((code) == UOP_MOVE && (to) == E && (b) == G)

/* The fields of `to = a CODE b`. The result has SIZE bytes, in an operand of OPERAND. */
#define FIELDS(code, variant, to, a, b, SIZE, OPERAND, RM, IMMEDIATE) \
	.pattern = PATTERN(code, to, a, b), \
	.reg_lanes = LANES(G, to, a, b), .rm_lanes = LANES(E, to, a, b), \
	.sizes = SIZES(variant, SIZE, OPERAND, RM, IMMEDIATE), .is_plain = true, .has_main = true, \
	.obstacles = (OPERAND(4) == 1 && (int)(to) != NO ? ((to) == E ? IF_IN_REGISTER : ALWAYS) : 0) | \
		(OPERAND(4) == 1 && LANES(G, to, a, b)) * IF_REG_IS_HIGH | \
		(RM(4) == 1 && LANES(E, to, a, b)) * IF_RM_IS_HIGH, \
	.access = (code) == UOP_ADDRESS ? UOP_ADDRESS : STORES(code, to, b) ? UOP_STORE : UOP_LOAD, \
	.access_is_all = (code) == UOP_ADDRESS || LOADS(code, variant, b) || STORES(code, to, b), \
	.has_access = (a) == E || (b) == E || STORES(code, to, b), \
	.has_store = (to) == E && !STORES(code, to, b)
#define SIZED(code, variant, to, a, b, SIZE, IMMEDIATE) \
	FIELDS(code, variant, to, a, b, SIZE, SIZE, SIZE, IMMEDIATE)
#define BARE(...) {SIZED(__VA_ARGS__)}
#define MODRM(...) {SIZED(__VA_ARGS__), .has_modrm = true}
#define IMPLYING(number, ...) {SIZED(__VA_ARGS__), .has_modrm = true, .implied = (number)}
#define ZERO_EXTENSION(FROM) {FIELDS(UOP_MOVE, 0, G, ZERO, E, FROM, V, FROM, N), .has_modrm = true}
#define SIGN_EXTENSION(FROM) {FIELDS(UOP_EXTEND, 64 - 8 * FROM(0), G, ZERO, E, V, V, FROM, N), .has_modrm = true}
#define NOTHING(modrm) {.sizes = SIZES(0, V, V, V, N), .is_plain = true, .has_modrm = (modrm), .access_is_all = true}
#define AFTER(...) .prelude = PATTERN(__VA_ARGS__)
#define CALLING AFTER(UOP_PUSH, BLOCK_END, RSP, ZERO)
#define RETURN(IMMEDIATE) \
	SIZED(UOP_JUMP, BRANCH_RETURN, NO, ZERO, TEMPORARY_B, Q, IMMEDIATE), AFTER(UOP_POP, TEMPORARY_B, RSP, ZERO)
#define RELATIVE(code, variant, IMMEDIATE) SIZED(code, variant, NO, ZERO, I, Q, IMMEDIATE), .is_relative = true
#define GROUP(opcode, rows) [opcode] = {.group_distance = (rows) - (opcode), .is_group = true}

/* An instruction that needs more than this table says. */
#define SPECIAL(name, places, SIZE, IMMEDIATE) \
	{.sizes = SIZES(0, SIZE, SIZE, SIZE, IMMEDIATE), .has_modrm = (places) >= E_G, \
	 .operation = (name), .operands = (places)}
#define SIMPLE(name) SPECIAL(name, NO_OPERANDS, V, N)
#define SPECIAL_PAIR(opcode, name, places) \
	[opcode] = SPECIAL(name, places, B, N), [(opcode) + 1] = SPECIAL(name, places, V, N)

/* An opcode on bytes, and the next one on words. */
#define PAIR(opcode, ...) [opcode] = MODRM(__VA_ARGS__, B, N), [(opcode) + 1] = MODRM(__VA_ARGS__, V, N)

#define ARITHMETIC(n, code, variant, writes) \
	PAIR(8 * (n), code, variant, (writes) ? E : NO, E, G), \
	PAIR(8 * (n) + 2, code, variant, (writes) ? G : NO, G, E), \
	[8 * (n) + 4] = BARE(code, variant, (writes) ? RAX : NO, RAX, I, B, B), \
	[8 * (n) + 5] = BARE(code, variant, (writes) ? RAX : NO, RAX, I, V, Z), \
	[ROW_80 + (n)] = MODRM(code, variant, (writes) ? E : NO, E, I, B, B), \
	[ROW_81 + (n)] = MODRM(code, variant, (writes) ? E : NO, E, I, V, Z), \
	[ROW_83 + (n)] = MODRM(code, variant, (writes) ? E : NO, E, I, V, B)

#define SHIFTS_OF(row, kind, SIZE) \
	[ROW_C0 + (row)] = MODRM(UOP_SHIFT, kind, E, E, I, SIZE, B), \
	[ROW_D0 + (row)] = IMPLYING(1, UOP_SHIFT, kind, E, E, I, SIZE, N), \
	[ROW_D0 + 16 + (row)] = MODRM(UOP_SHIFT, kind, E, E, RCX, SIZE, N)
#define SHIFTS(n, kind) SHIFTS_OF(n, kind, B), SHIFTS_OF(8 + (n), kind, V)
#define SHIFTS_WITH_CARRY(row, SIZE) \
	[ROW_C0 + (row) + 2 ... ROW_C0 + (row) + 3] = SPECIAL(OP_SHIFT_WITH_CARRY, E_IMMEDIATE, SIZE, B), \
	[ROW_D0 + (row) + 2 ... ROW_D0 + (row) + 3] = SPECIAL(OP_SHIFT_WITH_CARRY, E_IMMEDIATE, SIZE, N), \
	[ROW_D0 + (row) + 18 ... ROW_D0 + (row) + 19] = SPECIAL(OP_SHIFT_WITH_CARRY, E_IMMEDIATE, SIZE, N)

/* test, not, neg, mul, imul, div and idiv; inc and dec. */
#define UNARY(row, SIZE, IMMEDIATE) \
	[ROW_F6 + (row) ... ROW_F6 + (row) + 1] = MODRM(UOP_AND, 0, NO, E, I, SIZE, IMMEDIATE), \
	[ROW_F6 + (row) + 2] = MODRM(UOP_INVERT, 0, E, ZERO, E, SIZE, N), \
	[ROW_F6 + (row) + 3] = MODRM(UOP_SUBTRACT, 0, E, ZERO, E, SIZE, N), \
	[ROW_F6 + (row) + 4 ... ROW_F6 + (row) + 7] = SPECIAL(OP_WIDE_ARITHMETIC, E_IMMEDIATE, SIZE, N), \
	[ROW_FE + (row)] = IMPLYING(1, UOP_SUM_KEEPING_CARRY, 0, E, E, I, SIZE, N), \
	[ROW_FE + (row) + 1] = IMPLYING(1, UOP_SUM_KEEPING_CARRY, 1, E, E, I, SIZE, N)

/* jcc, cmovcc and setcc. */
#define CONDITION(code) \
	[0x70 + (code)] = {RELATIVE(UOP_BRANCH, code, B)}, \
	[0x140 + (code)] = MODRM(UOP_SELECT, code, G, G, E, V, N), \
	[0x180 + (code)] = {RELATIVE(UOP_BRANCH, code, D)}, \
	[0x190 + (code)] = MODRM(UOP_TEST_CONDITION, code, E, ZERO, ZERO, B, N)
#define CONDITIONS(first) \
	CONDITION(first), CONDITION((first) + 1), CONDITION((first) + 2), CONDITION((first) + 3)

TABLE struct opcode opcodes[ROW_COUNT] = {
	ARITHMETIC(0, UOP_ADD, 0, true),		ARITHMETIC(1, UOP_OR, 0, true),
	ARITHMETIC(2, UOP_SUM_WITH_CARRY, 0, true),	ARITHMETIC(3, UOP_SUM_WITH_CARRY, 1, true),
	ARITHMETIC(4, UOP_AND, 0, true),		ARITHMETIC(5, UOP_SUBTRACT, 0, true),
	ARITHMETIC(6, UOP_XOR, 0, true),		ARITHMETIC(7, UOP_SUBTRACT, 0, false),
	GROUP(0x80, ROW_80), GROUP(0x81, ROW_81), GROUP(0x83, ROW_83),
	PAIR(0x84, UOP_AND, 0, NO, E, G),					/* test */
	[0xa8] = BARE(UOP_AND, 0, NO, RAX, I, B, B),
	[0xa9] = BARE(UOP_AND, 0, NO, RAX, I, V, Z),
	UNARY(0, B, B), UNARY(8, V, Z),
	GROUP(0xf6, ROW_F6), GROUP(0xf7, ROW_F6 + 8), GROUP(0xfe, ROW_FE), GROUP(0xff, ROW_FE + 8),
	[0x69] = MODRM(UOP_MULTIPLY, 0, G, E, I, V, Z),
	[0x6b] = MODRM(UOP_MULTIPLY, 0, G, E, I, V, B),
	[0x1af] = MODRM(UOP_MULTIPLY, 0, G, G, E, V, N),

	SHIFTS(0, SHIFT_ROL), SHIFTS(1, SHIFT_ROR), SHIFTS(4, SHIFT_SHL), SHIFTS(5, SHIFT_SHR),
	SHIFTS(6, SHIFT_SHL), SHIFTS(7, SHIFT_SAR), SHIFTS_WITH_CARRY(0, B), SHIFTS_WITH_CARRY(8, V),
	GROUP(0xc0, ROW_C0), GROUP(0xc1, ROW_C0 + 8), GROUP(0xd0, ROW_D0), GROUP(0xd1, ROW_D0 + 8),
	GROUP(0xd2, ROW_D0 + 16), GROUP(0xd3, ROW_D0 + 24),
	[ROW_SHLX] = MODRM(UOP_QUIET_SHIFT, SHIFT_SHL, G, E, 0, V, N),		/* vvvv is added to b. */
	[ROW_SARX] = MODRM(UOP_QUIET_SHIFT, SHIFT_SAR, G, E, 0, V, N),
	[ROW_SHRX] = MODRM(UOP_QUIET_SHIFT, SHIFT_SHR, G, E, 0, V, N),
	[ROW_RORX] = MODRM(UOP_QUIET_SHIFT, SHIFT_ROR, G, E, I, V, B),

	PAIR(0x88, UOP_MOVE, 0, E, ZERO, G),		PAIR(0x8a, UOP_MOVE, 0, G, ZERO, E),
	[0x8d] = MODRM(UOP_ADDRESS, 0, G, ZERO, E, V, N),			/* lea */
	[0xb0 ... 0xb7] = BARE(UOP_MOVE, 0, E, ZERO, I, B, B),
	[0xb8 ... 0xbf] = BARE(UOP_MOVE, 0, E, ZERO, I, V, V),
	GROUP(0xc6, ROW_C6),				GROUP(0xc7, ROW_C6 + 8),
	[ROW_C6] = MODRM(UOP_MOVE, 0, E, ZERO, I, B, B),
	[ROW_C6 + 8] = MODRM(UOP_MOVE, 0, E, ZERO, I, V, Z),
	[0x1c3] = MODRM(UOP_MOVE, 0, E, ZERO, G, V, N),				/* movnti */
	[0xa0] = SPECIAL(OP_MOVE_ABSOLUTE, NO_OPERANDS, B, O),	[0xa1] = SPECIAL(OP_MOVE_ABSOLUTE, NO_OPERANDS, V, O),
	[0xa2] = SPECIAL(OP_MOVE_ABSOLUTE, NO_OPERANDS, B, O),	[0xa3] = SPECIAL(OP_MOVE_ABSOLUTE, NO_OPERANDS, V, O),
	[0x1b6] = ZERO_EXTENSION(B),			[0x1b7] = ZERO_EXTENSION(W),
	[0x1be] = SIGN_EXTENSION(B),			[0x1bf] = SIGN_EXTENSION(W),
	[0x63] = SIGN_EXTENSION(D),
	[0x98] = {.pattern = PATTERN(UOP_EXTEND, RAX, ZERO, RAX), .is_plain = true, .has_main = true, /* cdqe */
		  .sizes = {SIZES_AT(4, 48, V, V, V, N), SIZES_AT(8, 32, V, V, V, N), SIZES_AT(2, 56, V, V, V, N)}},
	[0x99] = {SIZED(UOP_QUIET_SHIFT, SHIFT_SAR, RDX, RAX, I, V, N), .implied = 63}, /* cqo */

	[0x50 ... 0x57] = BARE(UOP_PUSH, 0, E, RSP, ZERO, Q, N),
	[0x68] = SPECIAL(OP_PUSH, NO_OPERANDS, Q, Z),
	[0x6a] = SPECIAL(OP_PUSH, NO_OPERANDS, Q, B),
	[ROW_FE + 8 + 6] = SPECIAL(OP_PUSH, E_G, Q, N),
	[0x58 ... 0x5f] = BARE(UOP_POP, 0, E, RSP, ZERO, Q, N),
	GROUP(0x8f, ROW_8F),
	[ROW_8F] = MODRM(UOP_POP, 0, E, RSP, ZERO, Q, N),
	[0xc9] = {SIZED(UOP_POP, 0, RBP, RSP, ZERO, Q, N), AFTER(UOP_MOVE, RSP, ZERO, RBP)}, /* leave */

	CONDITIONS(0), CONDITIONS(4), CONDITIONS(8), CONDITIONS(12),
	[0xe9] = {RELATIVE(UOP_JUMP, BRANCH_JUMP, D)},
	[0xeb] = {RELATIVE(UOP_JUMP, BRANCH_JUMP, B)},
	[ROW_FE + 8 + 4] = MODRM(UOP_JUMP, BRANCH_INDIRECT_JUMP, NO, ZERO, E, Q, N),
	[0xe8] = {RELATIVE(UOP_JUMP, BRANCH_CALL, D), CALLING},
	[ROW_FE + 8 + 2] = {SIZED(UOP_JUMP, BRANCH_INDIRECT_CALL, NO, ZERO, E, Q, N), CALLING, .has_modrm = true},
	[0xc3] = {RETURN(N)},
	[0xc2] = SPECIAL(OP_RETURN_AND_DROP, NO_OPERANDS, Q, W),
	[0xe2 ... 0xe3] = SPECIAL(OP_COUNTED_BRANCH, NO_OPERANDS, V, B),	/* loop, jrcxz */

	[0x9b] = NOTHING(false),						/* fwait */
	[0x10d] = NOTHING(true),	[0x118] = NOTHING(true),		/* prefetch */
	[0x11f] = NOTHING(true),
	[0x11e] = SPECIAL(OP_SYSTEM, E_G, V, N),				/* endbr64, rdssp */
	[0x90 ... 0x97] = SPECIAL(OP_EXCHANGE, Z_ACCUMULATOR, V, N),		/* nop, pause, xchg */

	[0xcc] = SIMPLE(OP_TRAP),	[0xcd] = SPECIAL(OP_TRAP, NO_OPERANDS, V, B), /* int3, int */
	[0xf4] = SIMPLE(OP_TRAP),	[0x105] = SIMPLE(OP_TRAP),		/* hlt, syscall */
	[0x10b] = SIMPLE(OP_TRAP),						/* ud2 */

	SPECIAL_PAIR(0x86, OP_EXCHANGE, E_G),					/* xchg */
	SPECIAL_PAIR(0x1b0, OP_EXCHANGE, E_G),					/* cmpxchg */
	SPECIAL_PAIR(0x1c0, OP_EXCHANGE, E_G),					/* xadd */
	[0x1c7] = SPECIAL(OP_WIDE_EXCHANGE, E_G, V, N),				/* cmpxchg16b, rdpid */
	SPECIAL_PAIR(0xa4, OP_STRING, NO_OPERANDS),	SPECIAL_PAIR(0xa6, OP_STRING, NO_OPERANDS),
	SPECIAL_PAIR(0xaa, OP_STRING, NO_OPERANDS),	SPECIAL_PAIR(0xac, OP_STRING, NO_OPERANDS),
	SPECIAL_PAIR(0xae, OP_STRING, NO_OPERANDS),
	[0x9c] = SIMPLE(OP_FLAGS),	[0x9e ... 0x9f] = SIMPLE(OP_FLAGS),	/* pushf, sahf, lahf */
	[0xf5] = SIMPLE(OP_FLAGS),	[0xf8 ... 0xf9] = SIMPLE(OP_FLAGS),	/* cmc, clc, stc */
	[0xfc ... 0xfd] = SIMPLE(OP_FLAGS),					/* cld, std */
	[0xd8 ... 0xdf] = SPECIAL(OP_X87, E_G, V, N),
	[0x101] = SPECIAL(OP_SYSTEM, E_G, V, N),				/* rdtscp, xgetbv, rdpkru */
	[0x103] = SPECIAL(OP_SYSTEM, G_E, V, N),				/* lsl */
	[0x131] = SIMPLE(OP_SYSTEM),	[0x1a2] = SIMPLE(OP_SYSTEM),		/* rdtsc, cpuid */
	[0x1ae] = SPECIAL(OP_SYSTEM, E_G, V, N),				/* fences, mxcsr */
	[0x1a3] = SPECIAL(OP_BIT_TEST, E_G, V, N),	[0x1ab] = SPECIAL(OP_BIT_TEST, E_G, V, N),
	[0x1b3] = SPECIAL(OP_BIT_TEST, E_G, V, N),	[0x1bb] = SPECIAL(OP_BIT_TEST, E_G, V, N),
	[0x1ba] = SPECIAL(OP_BIT_TEST, E_IMMEDIATE, V, B),
	[0x1a4] = SPECIAL(OP_DOUBLE_SHIFT, E_G, V, B),	[0x1a5] = SPECIAL(OP_DOUBLE_SHIFT, E_G, V, N),
	[0x1ac] = SPECIAL(OP_DOUBLE_SHIFT, E_G, V, B),	[0x1ad] = SPECIAL(OP_DOUBLE_SHIFT, E_G, V, N),
	[0x1b8] = SPECIAL(OP_BIT_COUNT, G_E, V, N),				/* popcnt */
	[0x1bc ... 0x1bd] = SPECIAL(OP_BIT_COUNT, G_E, V, N),			/* bsf, bsr, tzcnt, lzcnt */
	[0x1c8 ... 0x1cf] = SPECIAL(OP_BYTE_ORDER, Z_ACCUMULATOR, V, N),	/* bswap */
	[ROW_BYTE_ORDER] = SPECIAL(OP_BYTE_ORDER, G_E, V, N),			/* movbe, crc32 */
	[ROW_ADD_WITH_FLAG] = SPECIAL(OP_ADD_WITH_FLAG, G_E, V, N),		/* adcx, adox */
	[ROW_BIT_MANIPULATION] = SPECIAL(OP_BIT_MANIPULATION, G_E, V, N),

	/* decode.h leads all the vector opcodes to these. */
	[ROW_VECTOR] = SPECIAL(OP_VECTOR, G_E, V, N),
	[ROW_VECTOR_WITH_IMMEDIATE] = SPECIAL(OP_VECTOR, G_E, V, B),
	[ROW_ZERO_UPPER] = SIMPLE(OP_VECTOR),
};

/* clang-format on */

#undef E
#undef G
#undef I
#undef NO
#undef V
#undef B
#undef W
#undef D
#undef Q
#undef Z
#undef O
#undef N
#undef PATTERN
#undef LANES
#undef SIZES_AT
#undef SIZES
#undef LOADS
#undef STORES
#undef FIELDS
#undef SIZED
#undef BARE
#undef MODRM
#undef IMPLYING
#undef ZERO_EXTENSION
#undef SIGN_EXTENSION
#undef NOTHING
#undef AFTER
#undef CALLING
#undef RETURN
#undef RELATIVE
#undef GROUP
#undef SPECIAL
#undef SIMPLE
#undef SPECIAL_PAIR
#undef PAIR
#undef ARITHMETIC
#undef SHIFTS_OF
#undef SHIFTS
#undef SHIFTS_WITH_CARRY
#undef UNARY
#undef CONDITION
#undef CONDITIONS
