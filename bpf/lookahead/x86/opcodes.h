/* The general-purpose opcodes: what each does, and which operands it has. */
#pragma once

#include "../platform.h"

enum opcode_map {
	MAP_BASE,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A
};

/* An opcode as one number, such as 0x1af for 0F AF. */
#define OPCODE(map, byte) ((map) << 8 | (byte))

enum operation {
	/* translate.h turns these into micro-operations. */
	OP_UNMODELLED,
	OP_NOP,
	OP_MOVE,
	OP_ADDRESS,
	OP_ARITHMETIC,
	OP_TEST,
	OP_UNARY_GROUP,
	OP_INCREMENT_GROUP,
	OP_MULTIPLY,
	OP_SHIFT,
	OP_EXTEND,
	OP_CONDITIONAL,
	OP_PUSH,
	OP_POP,
	OP_BRANCH,
	OP_JUMP,
	OP_CALL,
	OP_RETURN,
	OP_TRAP,

	/* Each of these has a routine, which tells its instructions apart by their opcode. */
	OP_WIDE_ARITHMETIC,
	OP_ADD_WITH_FLAG,
	OP_DOUBLE_SHIFT,
	OP_SHIFT_WITH_CARRY,
	OP_BIT_TEST,
	OP_BIT_COUNT,
	OP_BIT_MANIPULATION,
	OP_BYTE_ORDER,
	OP_EXCHANGE,
	OP_WIDE_EXCHANGE,
	OP_STRING,
	OP_COUNTED_BRANCH,
	OP_FLAGS,
	OP_SYSTEM,
	OP_X87,
	OP_VECTOR,
};

/* Destination and source, in the manuals' letters: E is r/m, G is reg, Z is in the opcode. */
enum operands {
	NO_OPERANDS, /* But for an immediate. */
	ACCUMULATOR_IMMEDIATE,
	ACCUMULATOR_OFFSET,
	OFFSET_ACCUMULATOR,
	Z_IMMEDIATE,
	Z_ACCUMULATOR,
	/* These have a ModRM byte. */
	E_G,
	G_E,
	E_IMMEDIATE,
};

enum immediate {
	IMM_NONE,
	IMM_8,
	IMM_16,
	IMM_32,
	IMM_SIZED, /* As large as the operand, but at most 4 bytes. */
	IMM_FULL,  /* As large as the operand. */
	IMM_64,
	IMM_IF_TEST, /* IMM_SIZED for the group's `test`, else none. */
};

struct opcode {
	__u8 operation;
	__u8 operands;
	__u8 immediate;
	__u8 byte_sized;
};

/* clang-format off */

/* An opcode on bytes, and the next one on words. */
#define PAIR(opcode, operation, operands, immediate) \
	[opcode] = {operation, operands, immediate, true}, \
	[(opcode) + 1] = {operation, operands, immediate, false}
#define ROW(operation, operands, immediate) {operation, operands, immediate, false}
#define BARE(operation) ROW(operation, NO_OPERANDS, IMM_NONE)
#define ARITHMETIC(first) \
	PAIR(first, OP_ARITHMETIC, E_G, IMM_NONE), \
	PAIR((first) + 2, OP_ARITHMETIC, G_E, IMM_NONE), \
	PAIR((first) + 4, OP_ARITHMETIC, ACCUMULATOR_IMMEDIATE, IMM_SIZED)

TABLE struct opcode opcodes[4 * 256] = {
	ARITHMETIC(0x00), ARITHMETIC(0x08), ARITHMETIC(0x10), ARITHMETIC(0x18),
	ARITHMETIC(0x20), ARITHMETIC(0x28), ARITHMETIC(0x30), ARITHMETIC(0x38),
	[0x50 ... 0x57] = ROW(OP_PUSH, Z_IMMEDIATE, IMM_NONE),
	[0x58 ... 0x5f] = ROW(OP_POP, Z_IMMEDIATE, IMM_NONE),
	[0x63] = ROW(OP_EXTEND, G_E, IMM_NONE),				/* movsxd */
	[0x68] = ROW(OP_PUSH, NO_OPERANDS, IMM_SIZED),
	[0x69] = ROW(OP_MULTIPLY, G_E, IMM_SIZED),
	[0x6a] = ROW(OP_PUSH, NO_OPERANDS, IMM_8),
	[0x6b] = ROW(OP_MULTIPLY, G_E, IMM_8),
	[0x70 ... 0x7f] = ROW(OP_BRANCH, NO_OPERANDS, IMM_8),		/* jcc */
	PAIR(0x80, OP_ARITHMETIC, E_IMMEDIATE, IMM_SIZED),
	[0x83] = ROW(OP_ARITHMETIC, E_IMMEDIATE, IMM_8),
	PAIR(0x84, OP_TEST, E_G, IMM_NONE),
	PAIR(0x86, OP_EXCHANGE, E_G, IMM_NONE),				/* xchg */
	PAIR(0x88, OP_MOVE, E_G, IMM_NONE),
	PAIR(0x8a, OP_MOVE, G_E, IMM_NONE),
	[0x8d] = ROW(OP_ADDRESS, G_E, IMM_NONE),			/* lea */
	[0x8f] = ROW(OP_POP, E_IMMEDIATE, IMM_NONE),
	[0x90 ... 0x97] = ROW(OP_EXCHANGE, Z_ACCUMULATOR, IMM_NONE),	/* nop, pause, xchg */
	[0x98 ... 0x99] = BARE(OP_EXTEND),				/* cdqe, cqo */
	[0x9b] = BARE(OP_NOP),						/* fwait */
	[0x9c] = BARE(OP_FLAGS),					/* pushf */
	[0x9e ... 0x9f] = BARE(OP_FLAGS),				/* sahf, lahf */
	PAIR(0xa0, OP_MOVE, ACCUMULATOR_OFFSET, IMM_64),
	PAIR(0xa2, OP_MOVE, OFFSET_ACCUMULATOR, IMM_64),
	PAIR(0xa4, OP_STRING, NO_OPERANDS, IMM_NONE),			/* movs */
	PAIR(0xa6, OP_STRING, NO_OPERANDS, IMM_NONE),			/* cmps */
	PAIR(0xa8, OP_TEST, ACCUMULATOR_IMMEDIATE, IMM_SIZED),
	PAIR(0xaa, OP_STRING, NO_OPERANDS, IMM_NONE),			/* stos */
	PAIR(0xac, OP_STRING, NO_OPERANDS, IMM_NONE),			/* lods */
	PAIR(0xae, OP_STRING, NO_OPERANDS, IMM_NONE),			/* scas */
	[0xb0 ... 0xb7] = {OP_MOVE, Z_IMMEDIATE, IMM_8, true},
	[0xb8 ... 0xbf] = ROW(OP_MOVE, Z_IMMEDIATE, IMM_FULL),
	PAIR(0xc0, OP_SHIFT, E_IMMEDIATE, IMM_8),
	[0xc2] = ROW(OP_RETURN, NO_OPERANDS, IMM_16),
	[0xc3] = BARE(OP_RETURN),
	PAIR(0xc6, OP_MOVE, E_IMMEDIATE, IMM_SIZED),
	[0xc9] = BARE(OP_POP),						/* leave */
	[0xcc] = BARE(OP_TRAP),					/* int3 */
	[0xcd] = ROW(OP_TRAP, NO_OPERANDS, IMM_8),			/* int */
	PAIR(0xd0, OP_SHIFT, E_IMMEDIATE, IMM_NONE),			/* by 1 */
	PAIR(0xd2, OP_SHIFT, E_IMMEDIATE, IMM_NONE),			/* by cl */
	[0xd8 ... 0xdf] = ROW(OP_X87, E_G, IMM_NONE),
	[0xe2 ... 0xe3] = ROW(OP_COUNTED_BRANCH, NO_OPERANDS, IMM_8),	/* loop, jrcxz */
	[0xe8] = ROW(OP_CALL, NO_OPERANDS, IMM_32),
	[0xe9] = ROW(OP_JUMP, NO_OPERANDS, IMM_32),
	[0xeb] = ROW(OP_JUMP, NO_OPERANDS, IMM_8),
	[0xf4] = BARE(OP_TRAP),					/* hlt */
	[0xf5] = BARE(OP_FLAGS),					/* cmc */
	PAIR(0xf6, OP_UNARY_GROUP, E_IMMEDIATE, IMM_IF_TEST),
	[0xf8 ... 0xf9] = BARE(OP_FLAGS),				/* clc, stc */
	[0xfc ... 0xfd] = BARE(OP_FLAGS),				/* cld, std */
	PAIR(0xfe, OP_INCREMENT_GROUP, E_IMMEDIATE, IMM_NONE),

	[0x101] = ROW(OP_SYSTEM, E_G, IMM_NONE),			/* rdtscp, xgetbv, rdpkru */
	[0x103] = ROW(OP_SYSTEM, G_E, IMM_NONE),			/* lsl */
	[0x105] = BARE(OP_TRAP),					/* syscall */
	[0x10b] = BARE(OP_TRAP),					/* ud2 */
	[0x10d] = ROW(OP_NOP, E_G, IMM_NONE),				/* prefetchw */
	[0x110 ... 0x117] = BARE(OP_VECTOR),
	[0x118] = ROW(OP_NOP, E_G, IMM_NONE),				/* prefetch */
	[0x11e] = ROW(OP_NOP, E_G, IMM_NONE),				/* endbr64, rdssp */
	[0x11f] = ROW(OP_NOP, E_G, IMM_NONE),
	[0x128 ... 0x12f] = BARE(OP_VECTOR),
	[0x131] = BARE(OP_SYSTEM),					/* rdtsc */
	[0x140 ... 0x14f] = ROW(OP_CONDITIONAL, G_E, IMM_NONE),		/* cmovcc */
	[0x150 ... 0x176] = BARE(OP_VECTOR),
	[0x17c ... 0x17f] = BARE(OP_VECTOR),
	[0x180 ... 0x18f] = ROW(OP_BRANCH, NO_OPERANDS, IMM_32),	/* jcc */
	[0x190 ... 0x19f] = {OP_CONDITIONAL, E_G, IMM_NONE, true},	/* setcc */
	[0x1a2] = BARE(OP_SYSTEM),					/* cpuid */
	[0x1a3] = ROW(OP_BIT_TEST, E_G, IMM_NONE),			/* bt */
	[0x1a4] = ROW(OP_DOUBLE_SHIFT, E_G, IMM_8),			/* shld */
	[0x1a5] = ROW(OP_DOUBLE_SHIFT, E_G, IMM_NONE),
	[0x1ab] = ROW(OP_BIT_TEST, E_G, IMM_NONE),			/* bts */
	[0x1ac] = ROW(OP_DOUBLE_SHIFT, E_G, IMM_8),			/* shrd */
	[0x1ad] = ROW(OP_DOUBLE_SHIFT, E_G, IMM_NONE),
	[0x1ae] = ROW(OP_SYSTEM, E_G, IMM_NONE),			/* fences, mxcsr */
	[0x1af] = ROW(OP_MULTIPLY, G_E, IMM_NONE),
	PAIR(0x1b0, OP_EXCHANGE, E_G, IMM_NONE),			/* cmpxchg */
	[0x1b3] = ROW(OP_BIT_TEST, E_G, IMM_NONE),			/* btr */
	[0x1b6 ... 0x1b7] = ROW(OP_EXTEND, G_E, IMM_NONE),		/* movzx */
	[0x1b8] = ROW(OP_BIT_COUNT, G_E, IMM_NONE),			/* popcnt */
	[0x1ba] = ROW(OP_BIT_TEST, E_IMMEDIATE, IMM_8),
	[0x1bb] = ROW(OP_BIT_TEST, E_G, IMM_NONE),			/* btc */
	[0x1bc ... 0x1bd] = ROW(OP_BIT_COUNT, G_E, IMM_NONE),		/* bsf, bsr, tzcnt, lzcnt */
	[0x1be ... 0x1bf] = ROW(OP_EXTEND, G_E, IMM_NONE),		/* movsx */
	PAIR(0x1c0, OP_EXCHANGE, E_G, IMM_NONE),			/* xadd */
	[0x1c2] = BARE(OP_VECTOR),
	[0x1c3] = ROW(OP_MOVE, E_G, IMM_NONE),				/* movnti */
	[0x1c4 ... 0x1c6] = BARE(OP_VECTOR),
	[0x1c7] = ROW(OP_WIDE_EXCHANGE, E_G, IMM_NONE),			/* cmpxchg16b, rdrand */
	[0x1c8 ... 0x1cf] = ROW(OP_BYTE_ORDER, Z_IMMEDIATE, IMM_NONE),	/* bswap */
	[0x1d0 ... 0x1fe] = BARE(OP_VECTOR),

	[0x200 ... 0x2ef] = BARE(OP_VECTOR),
	[0x2f0 ... 0x2f1] = ROW(OP_BYTE_ORDER, G_E, IMM_NONE),		/* movbe, crc32 */
	[0x2f6] = ROW(OP_ADD_WITH_FLAG, G_E, IMM_NONE),			/* adcx, adox */
	[0x300 ... 0x3ef] = BARE(OP_VECTOR),
};

/* clang-format on */

#undef PAIR
#undef ROW
#undef BARE
#undef ARITHMETIC
