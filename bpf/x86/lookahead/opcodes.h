/*
 * A table with a row for each general-purpose opcode, which says which operands it has and which
 * micro-operations it becomes.
 */
#pragma once

#include "bpf/lookahead/shifts.h"
#include "branch_record.h"

/* The widths that the prefixes choose among. */
enum width {
	WIDTH_32,
	WIDTH_64,
	WIDTH_16
};

#define MODRM_REG_IS_HIGH 0x20
#define MODRM_RM_IS_HIGH 0x04
#define MODRM_IN_REGISTER 0xc0

/*
 * An instruction becomes up to three micro-operations: an access to its operand in memory, the main
 * one, and then a store, or a merge into part of a register.
 *
 * The fields let the decoder build these without branches. `pattern` is the first four bytes of the
 * main struct uop: its code and three registers. `reg_fields` has a 1 in each of those bytes that
 * takes the register in ModRM's reg field, so multiplying by the register's number and adding fills
 * them all in. `rm_fields` does the same for r/m.
 */
struct opcode {
	struct sizes {
		__u8 variant, size, excess; /* As in struct uop. A size of 0 is not modelled. */
		__u8 is_plain;		    /* The instruction needs nothing but this row. */
		__u8 rm, rm_excess;
		__u8 immediate;
		__u8 merged; /* The size of a result that keeps the rest of its register, or 0. */
	} __attribute__((aligned(8))) sizes[4]; /* By enum width. */
	__u32 pattern, reg_fields, rm_fields;
	__u16 access, access_fields; /* The same for the access, in which only reg is filled in. */
	/* Each is SLOT_SIZE if that micro-operation is needed, and otherwise 0. */
	__u8 access_slot, main_slot, main_slot_in_memory;
	__u8 has_store, writes_rm;
	__u8 modrm_bits;   /* 8, or 0 if the low bits of the opcode are r/m. */
	__u8 memory_limit; /* A ModRM byte below this has r/m in memory. */
	__u8 high_bytes;   /* The bits of ModRM that, without REX, choose AH to BH. */
	__u8 has_immediate;
	__u8 implied; /* Added to the immediate. */
	__u8 ends_block;
	__u8 operation; /* enum operation */
	__u8 operands;	/* enum operands */
} LINE_ALIGNED;

/* The destination and source of an instruction that machine_run() handles. */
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
#define FIELDS_OF(operand, to, a, b) PATTERN(0, (to) == (operand), (a) == (operand), (b) == (operand))
#define SIZES_AT(width, plain, merges, variant, SIZE, OPERAND, RM, IMMEDIATE) \
	{variant, SIZE(width), -8 * SIZE(width) & 63, (plain) && SIZE(width), RM(width), -8 * RM(width) & 63, \
	 IMMEDIATE(width), (merges) && OPERAND(width) < 4 ? OPERAND(width) : 0}
#define SIZES(...) {SIZES_AT(4, __VA_ARGS__), SIZES_AT(8, __VA_ARGS__), SIZES_AT(2, __VA_ARGS__)}
#define LOADS(code, b) ((code) == UOP_MOVE && (b) == E)
#define STORES(code, to, b) ((code) == UOP_MOVE && (to) == E && (b) == G)
/* If r/m is in memory, these need no main micro-operation: the access itself uses reg. */
#define ONLY_ACCESS(code, to, b) ((code) == UOP_ADDRESS || LOADS(code, b) || STORES(code, to, b))
#define WITH_MODRM(has) .modrm_bits = 8 * (has), .memory_limit = MODRM_IN_REGISTER * (has)

/* The fields of `to = a CODE b`. The result has SIZE bytes, in an operand of OPERAND. */
#define FIELDS(code, variant, to, a, b, SIZE, OPERAND, RM, IMMEDIATE) \
	.sizes = SIZES(true, (int)(to) != NO, variant, SIZE, OPERAND, RM, IMMEDIATE), \
	.pattern = PATTERN(code, to, a, b), \
	.reg_fields = FIELDS_OF(G, to, a, b), .rm_fields = FIELDS_OF(E, to, a, b), \
	.access = PATTERN((code) == UOP_ADDRESS ? UOP_ADDRESS : STORES(code, to, b) ? UOP_STORE : UOP_LOAD, \
			  ONLY_ACCESS(code, to, b) ? 0 : TEMPORARY_A, 0, 0), \
	.access_fields = PATTERN(0, ONLY_ACCESS(code, to, b), 0, 0), \
	.access_slot = ((a) == E || (b) == E || STORES(code, to, b)) * SLOT_SIZE, \
	.main_slot = SLOT_SIZE, .main_slot_in_memory = !ONLY_ACCESS(code, to, b) * SLOT_SIZE, \
	.has_store = (to) == E && !STORES(code, to, b), .writes_rm = (to) == E, \
	.high_bytes = (OPERAND(4) == 1 && FIELDS_OF(G, to, a, b)) * MODRM_REG_IS_HIGH | \
		      (RM(4) == 1 && FIELDS_OF(E, to, a, b)) * MODRM_RM_IS_HIGH, \
	.has_immediate = IMMEDIATE(4) != 0, .ends_block = (code) >= UOP_FIRST_END && (code) <= UOP_BRANCH
#define SIZED(code, variant, to, a, b, SIZE, IMMEDIATE) \
	FIELDS(code, variant, to, a, b, SIZE, SIZE, SIZE, IMMEDIATE)
#define BARE(...) {SIZED(__VA_ARGS__)}
#define MODRM(...) {SIZED(__VA_ARGS__), WITH_MODRM(true)}
#define IMPLYING(number, ...) {SIZED(__VA_ARGS__), WITH_MODRM(true), .implied = (number)}
#define ZERO_EXTENSION(FROM) {FIELDS(UOP_MOVE, 0, G, ZERO, E, FROM, V, FROM, N), WITH_MODRM(true)}
#define SIGN_EXTENSION(FROM) {FIELDS(UOP_EXTEND, 64 - 8 * FROM(0), G, ZERO, E, V, V, FROM, N), WITH_MODRM(true)}
#define NOTHING(modrm) {.sizes = SIZES(true, false, 0, V, V, V, N), WITH_MODRM(modrm)}
#define RELATIVE(code, variant, IMMEDIATE) BARE(code, variant, NO, ZERO, BLOCK_END, Q, IMMEDIATE)

/* An instruction that needs more than this table says. */
#define SPECIAL(name, places, SIZE, IMMEDIATE) \
	{.sizes = SIZES(false, false, 0, SIZE, SIZE, SIZE, IMMEDIATE), WITH_MODRM((places) >= E_G), \
	 .has_immediate = IMMEDIATE(4) != 0, .operation = (name), .operands = (places)}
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
	[ROW_F6 + (row) + 3] = MODRM(UOP_SUM, 1, E, ZERO, E, SIZE, N), \
	[ROW_F6 + (row) + 4 ... ROW_F6 + (row) + 7] = SPECIAL(OP_WIDE_ARITHMETIC, E_IMMEDIATE, SIZE, N), \
	[ROW_FE + (row)] = IMPLYING(1, UOP_SUM_KEEPING_CARRY, 0, E, E, I, SIZE, N), \
	[ROW_FE + (row) + 1] = IMPLYING(1, UOP_SUM_KEEPING_CARRY, 1, E, E, I, SIZE, N)

/* jcc, cmovcc and setcc. */
#define CONDITION(code) \
	[0x70 + (code)] = RELATIVE(UOP_BRANCH, code, B), \
	[0x140 + (code)] = MODRM(UOP_SELECT, code, G, G, E, V, N), \
	[0x180 + (code)] = RELATIVE(UOP_BRANCH, code, D), \
	[0x190 + (code)] = IMPLYING(1, UOP_SELECT, code, E, ZERO, I, B, N)
#define CONDITIONS(first) \
	CONDITION(first), CONDITION((first) + 1), CONDITION((first) + 2), CONDITION((first) + 3)

TABLE struct opcode opcodes[ROW_COUNT] = {
	ARITHMETIC(0, UOP_SUM, 0, true),		ARITHMETIC(1, UOP_OR, 0, true),
	ARITHMETIC(2, UOP_SUM_WITH_CARRY, 0, true),	ARITHMETIC(3, UOP_SUM_WITH_CARRY, 1, true),
	ARITHMETIC(4, UOP_AND, 0, true),		ARITHMETIC(5, UOP_SUM, 1, true),
	ARITHMETIC(6, UOP_XOR, 0, true),		ARITHMETIC(7, UOP_SUM, 1, false),
	PAIR(0x84, UOP_AND, 0, NO, E, G),					/* test */
	[0xa8] = BARE(UOP_AND, 0, NO, RAX, I, B, B),
	[0xa9] = BARE(UOP_AND, 0, NO, RAX, I, V, Z),
	UNARY(0, B, B), UNARY(8, V, Z),
	[0x69] = MODRM(UOP_MULTIPLY, 0, G, E, I, V, Z),
	[0x6b] = MODRM(UOP_MULTIPLY, 0, G, E, I, V, B),
	[0x1af] = MODRM(UOP_MULTIPLY, 0, G, G, E, V, N),

	SHIFTS(0, SHIFT_ROL), SHIFTS(1, SHIFT_ROR), SHIFTS(4, SHIFT_SHL), SHIFTS(5, SHIFT_SHR),
	SHIFTS(6, SHIFT_SHL), SHIFTS(7, SHIFT_SAR), SHIFTS_WITH_CARRY(0, B), SHIFTS_WITH_CARRY(8, V),
	[ROW_SHLX] = MODRM(UOP_QUIET_SHIFT, SHIFT_SHL, G, E, 0, V, N),		/* vvvv is added to b. */
	[ROW_SARX] = MODRM(UOP_QUIET_SHIFT, SHIFT_SAR, G, E, 0, V, N),
	[ROW_SHRX] = MODRM(UOP_QUIET_SHIFT, SHIFT_SHR, G, E, 0, V, N),
	[ROW_RORX] = MODRM(UOP_QUIET_SHIFT, SHIFT_ROR, G, E, I, V, B),

	PAIR(0x88, UOP_MOVE, 0, E, ZERO, G),		PAIR(0x8a, UOP_MOVE, 0, G, ZERO, E),
	[0x8d] = MODRM(UOP_ADDRESS, 0, G, ZERO, E, V, N),			/* lea */
	[0xb0 ... 0xb7] = BARE(UOP_MOVE, 0, E, ZERO, I, B, B),
	[0xb8 ... 0xbf] = BARE(UOP_MOVE, 0, E, ZERO, I, V, V),
	[ROW_C6] = MODRM(UOP_MOVE, 0, E, ZERO, I, B, B),
	[ROW_C6 + 8] = MODRM(UOP_MOVE, 0, E, ZERO, I, V, Z),
	[0x1c3] = MODRM(UOP_MOVE, 0, E, ZERO, G, V, N),				/* movnti */
	[0xa0] = SPECIAL(OP_MOVE_ABSOLUTE, NO_OPERANDS, B, O),	[0xa1] = SPECIAL(OP_MOVE_ABSOLUTE, NO_OPERANDS, V, O),
	[0xa2] = SPECIAL(OP_MOVE_ABSOLUTE, NO_OPERANDS, B, O),	[0xa3] = SPECIAL(OP_MOVE_ABSOLUTE, NO_OPERANDS, V, O),
	[0x1b6] = ZERO_EXTENSION(B),			[0x1b7] = ZERO_EXTENSION(W),
	[0x1be] = SIGN_EXTENSION(B),			[0x1bf] = SIGN_EXTENSION(W),
	[0x63] = SIGN_EXTENSION(D),
	[0x98] = {.pattern = PATTERN(UOP_EXTEND, RAX, ZERO, RAX), .main_slot = SLOT_SIZE,	/* cdqe */
		  .sizes = {SIZES_AT(4, true, true, 48, V, V, V, N), SIZES_AT(8, true, true, 32, V, V, V, N),
			    SIZES_AT(2, true, true, 56, V, V, V, N)}},
	[0x99] = {SIZED(UOP_QUIET_SHIFT, SHIFT_SAR, RDX, RAX, I, V, N), .implied = 63}, /* cqo */

	[0x50 ... 0x57] = BARE(UOP_PUSH, 0, NO, RSP, E, Q, N),
	[0x68] = BARE(UOP_PUSH, 0, NO, RSP, I, Q, D),
	[0x6a] = BARE(UOP_PUSH, 0, NO, RSP, I, Q, B),
	[ROW_FE + 8 + 6] = MODRM(UOP_PUSH, 0, NO, RSP, E, Q, N),
	[0x58 ... 0x5f] = BARE(UOP_POP, 0, E, RSP, RSP, Q, N),
	[ROW_8F] = MODRM(UOP_POP, 0, E, RSP, RSP, Q, N),
	[0xc9] = BARE(UOP_POP, 0, RBP, RSP, RBP, Q, N),				/* leave */

	CONDITIONS(0), CONDITIONS(4), CONDITIONS(8), CONDITIONS(12),
	[0xe9] = RELATIVE(UOP_JUMP, BRANCH_JUMP, D),
	[0xeb] = RELATIVE(UOP_JUMP, BRANCH_JUMP, B),
	[ROW_FE + 8 + 4] = MODRM(UOP_JUMP, BRANCH_INDIRECT_JUMP, NO, ZERO, E, Q, N),
	[0xe8] = BARE(UOP_CALL, BRANCH_CALL, NO, RSP, BLOCK_END, Q, D),
	[ROW_FE + 8 + 2] = MODRM(UOP_CALL, BRANCH_INDIRECT_CALL, NO, RSP, E, Q, N),
	[0xc3] = BARE(UOP_RETURN, BRANCH_RETURN, NO, RSP, RSP, Q, N),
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
#undef FIELDS_OF
#undef SIZES_AT
#undef SIZES
#undef LOADS
#undef STORES
#undef ONLY_ACCESS
#undef WITH_MODRM
#undef FIELDS
#undef SIZED
#undef BARE
#undef MODRM
#undef IMPLYING
#undef ZERO_EXTENSION
#undef SIGN_EXTENSION
#undef NOTHING
#undef RELATIVE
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
