/* The opcodes of the quick path: the forms that make up nearly all that programs run. */
#pragma once

#include "flags.h"
#include "shifts.h"

/* Where an operand's register number comes from, as a bit position in a word of candidates. */
enum quick_operand {
	FROM_RM = 0,
	FROM_REG = 8,
	FROM_OPCODE = 16,
	FROM_RAX = 24,
	FROM_RCX = 32,
	FROM_NOWHERE = 40,
	FROM_STACK = 48,
};

#define FIXED_CANDIDATES                                                                           \
	((__u64)RAX << FROM_RAX | (__u64)RCX << FROM_RCX | (__u64)ZERO << FROM_NOWHERE |           \
	 (__u64)LOADED << FROM_STACK)

/* An instruction's one legacy prefix is an enum prefix, or this. */
#define NO_PREFIX PREFIX_REX

/* Logic is made of these two: `or` is both. */
enum quick_logic {
	LOGIC_AND = 1,
	LOGIC_XOR = 2
};

struct quick_opcode {
	struct quick_widths widths[4]; /* By REX.W * 2 + the prefix 66. */
	struct quick_action action;
	__u8 destination, source; /* enum quick_operand */
	__u8 has_modrm;
	__u8 prefixes;	      /* Those allowed. */
	__u8 implied;	      /* Added to the immediate. */
	__u8 is_relative;     /* The immediate counts from the next instruction. */
	__u8 is_group;	      /* Then the reg field chooses among 8 rows, */
	__u16 group_distance; /* which start this far on. */
	__u16 high_bytes; /* The bits of the candidates that would, without REX, mean AH to BH. */
};

/* clang-format off */

#define SAME(size) (size)
#define NONE(size) 0
#define ONE_BYTE(size) 1
#define TWO_BYTES(size) 2
#define UP_TO_4(size) ((size) < 4 ? (size) : 4)
#define WIDTHS(size, immediate, accessed, written) {size, immediate(size), accessed(size), written(size)}
#define SIZES(a, b, c, ...) \
	.widths = {WIDTHS(a, __VA_ARGS__), WIDTHS(b, __VA_ARGS__), WIDTHS(c, __VA_ARGS__), WIDTHS(c, __VA_ARGS__)}

/* Each takes the rules for the immediate, the access and the result. */
#define PLAIN (NO_PREFIX | PREFIX_IGNORED | PREFIX_FS)
#define WORDS(...) SIZES(4, 2, 8, __VA_ARGS__), .prefixes = PLAIN | PREFIX_OPERAND_SIZE
#define LONG_WORDS(...) SIZES(4, 0, 8, __VA_ARGS__), .prefixes = PLAIN
#define BYTES(...) SIZES(1, 1, 1, __VA_ARGS__), .prefixes = PLAIN, .high_bytes = 4 << FROM_RM
#define BYTE_PAIR(...) SIZES(1, 1, 1, __VA_ARGS__), .prefixes = PLAIN, .high_bytes = 4 << FROM_RM | 4 << FROM_REG
#define POINTERS(...) SIZES(8, 0, 8, __VA_ARGS__), .prefixes = NO_PREFIX | PREFIX_IGNORED
#define ONLY_64(...) SIZES(0, 0, 8, __VA_ARGS__), .prefixes = PLAIN
#define VECTORS(allowed) SIZES(16, 16, 16, NONE, NONE, NONE), .prefixes = (allowed)

#define OPERANDS(to, from) .destination = FROM_##to, .source = FROM_##from
#define MODRM(to, from) OPERANDS(to, from), .has_modrm = true

#define GROUP_ROW(number, extension) (0x200 + (number) * 8 + (extension))
#define GROUP(opcode, number) [opcode] = {.is_group = true, .group_distance = GROUP_ROW(number, 0) - (opcode)}
enum { G_80, G_81, G_83, G_C1, G_C6, G_C7, G_D1, G_D3, G_F6, G_F7, G_FE, G_FF, G_0F1E };

#define ALU(number, written, ...) \
	[(number) * 8] = {BYTE_PAIR(NONE, SAME, written), MODRM(RM, REG), .action = {.operation = __VA_ARGS__}}, \
	[(number) * 8 + 1] = {WORDS(NONE, SAME, written), MODRM(RM, REG), .action = {.operation = __VA_ARGS__}}, \
	[(number) * 8 + 2] = {BYTE_PAIR(NONE, SAME, written), MODRM(REG, RM), .action = {.operation = __VA_ARGS__}}, \
	[(number) * 8 + 3] = {WORDS(NONE, SAME, written), MODRM(REG, RM), .action = {.operation = __VA_ARGS__}}, \
	[(number) * 8 + 4] = {SIZES(1, 1, 1, SAME, NONE, written), .prefixes = PLAIN, OPERANDS(RAX, NOWHERE), .action = {.operation = __VA_ARGS__}}, \
	[(number) * 8 + 5] = {WORDS(UP_TO_4, NONE, written), OPERANDS(RAX, NOWHERE), .action = {.operation = __VA_ARGS__}}, \
	[GROUP_ROW(G_80, number)] = {BYTES(SAME, SAME, written), MODRM(RM, NOWHERE), .action = {.operation = __VA_ARGS__}}, \
	[GROUP_ROW(G_81, number)] = {WORDS(UP_TO_4, SAME, written), MODRM(RM, NOWHERE), .action = {.operation = __VA_ARGS__}}, \
	[GROUP_ROW(G_83, number)] = {WORDS(ONE_BYTE, SAME, written), MODRM(RM, NOWHERE), .action = {.operation = __VA_ARGS__}}

#define SHIFT(kind) \
	[GROUP_ROW(G_C1, kind)] = {LONG_WORDS(ONE_BYTE, SAME, SAME), MODRM(RM, NOWHERE), .action = {.operation = Q_SHIFT, kind}}, \
	[GROUP_ROW(G_D1, kind)] = {LONG_WORDS(NONE, SAME, SAME), MODRM(RM, NOWHERE), .action = {.operation = Q_SHIFT, kind}, .implied = 1}, \
	[GROUP_ROW(G_D3, kind)] = {LONG_WORDS(NONE, SAME, SAME), MODRM(RM, RCX), .action = {.operation = Q_SHIFT, kind}}

#define RELATIVE(immediate) POINTERS(immediate, NONE, NONE), OPERANDS(NOWHERE, NOWHERE), .is_relative = true
#define CONDITION(code, needs) \
	[0x70 + (code)] = {RELATIVE(ONE_BYTE), .action = {.operation = Q_CONDITIONAL_JUMP, code, needs}}, \
	[0x180 + (code)] = {RELATIVE(UP_TO_4), .action = {.operation = Q_CONDITIONAL_JUMP, code, needs}}, \
	[0x140 + (code)] = {WORDS(NONE, SAME, SAME), MODRM(REG, RM), .action = {.operation = Q_CONDITIONAL_MOVE, code, needs}}, \
	[0x190 + (code)] = {BYTES(NONE, SAME, SAME), MODRM(RM, NOWHERE), .action = {.operation = Q_SET, code, needs}}
#define CONDITIONS(code, needs) CONDITION(code, needs), CONDITION((code) + 1, needs)

#define PACKED (NO_PREFIX | PREFIX_OPERAND_SIZE)
#define VECTOR_MOVES(load, store, allowed) \
	[load] = {VECTORS(allowed), MODRM(REG, RM), .action = {.operation = Q_VECTOR_MOVE}}, \
	[store] = {VECTORS(allowed), MODRM(RM, REG), .action = {.operation = Q_VECTOR_MOVE}}
#define NOP WORDS(NONE, NONE, NONE), MODRM(NOWHERE, NOWHERE), .action = {.operation = Q_MOVE}

/*
 * The variant of a move is how many upper bits copy the sign; of a sum, whether it subtracts; of a
 * jump or call, its enum branch_kind; of what is conditional, its condition code.
 */
TABLE struct quick_opcode quick_opcodes[1024] = {
	ALU(ALU_ADD, SAME, Q_SUM, false), ALU(ALU_SUB, SAME, Q_SUM, true), ALU(ALU_CMP, NONE, Q_SUM, true),
	ALU(ALU_AND, SAME, Q_LOGIC, LOGIC_AND), ALU(ALU_XOR, SAME, Q_LOGIC, LOGIC_XOR),
	ALU(ALU_OR, SAME, Q_LOGIC, LOGIC_AND | LOGIC_XOR),
	GROUP(0x80, G_80), GROUP(0x81, G_81), GROUP(0x83, G_83), GROUP(0xc1, G_C1), GROUP(0xc6, G_C6),
	GROUP(0xc7, G_C7), GROUP(0xd1, G_D1), GROUP(0xd3, G_D3), GROUP(0xf6, G_F6), GROUP(0xf7, G_F7),
	GROUP(0xfe, G_FE), GROUP(0xff, G_FF), GROUP(0x11e, G_0F1E),
	SHIFT(SHIFT_ROL), SHIFT(SHIFT_ROR), SHIFT(SHIFT_SHL), SHIFT(SHIFT_SHR), SHIFT(SHIFT_SAR),

	/* test */
	[0x84] = {BYTE_PAIR(NONE, SAME, NONE), MODRM(RM, REG), .action = {.operation = Q_LOGIC, LOGIC_AND}},
	[0x85] = {WORDS(NONE, SAME, NONE), MODRM(RM, REG), .action = {.operation = Q_LOGIC, LOGIC_AND}},
	[0xa8] = {SIZES(1, 1, 1, SAME, NONE, NONE), .prefixes = PLAIN, OPERANDS(RAX, NOWHERE), .action = {.operation = Q_LOGIC, LOGIC_AND}},
	[0xa9] = {WORDS(UP_TO_4, NONE, NONE), OPERANDS(RAX, NOWHERE), .action = {.operation = Q_LOGIC, LOGIC_AND}},
	[GROUP_ROW(G_F6, 0)] = {BYTES(SAME, SAME, NONE), MODRM(RM, NOWHERE), .action = {.operation = Q_LOGIC, LOGIC_AND}},
	[GROUP_ROW(G_F7, 0)] = {WORDS(UP_TO_4, SAME, NONE), MODRM(RM, NOWHERE), .action = {.operation = Q_LOGIC, LOGIC_AND}},

	/* inc and dec, not and neg, imul */
	[GROUP_ROW(G_FE, 0)] = {BYTES(NONE, SAME, SAME), MODRM(RM, NOWHERE), .action = {.operation = Q_INCREMENT, false}},
	[GROUP_ROW(G_FE, 1)] = {BYTES(NONE, SAME, SAME), MODRM(RM, NOWHERE), .action = {.operation = Q_INCREMENT, true}},
	[GROUP_ROW(G_FF, 0)] = {WORDS(NONE, SAME, SAME), MODRM(RM, NOWHERE), .action = {.operation = Q_INCREMENT, false}},
	[GROUP_ROW(G_FF, 1)] = {WORDS(NONE, SAME, SAME), MODRM(RM, NOWHERE), .action = {.operation = Q_INCREMENT, true}},
	[GROUP_ROW(G_F7, 2)] = {WORDS(NONE, SAME, SAME), MODRM(RM, NOWHERE), .action = {.operation = Q_NEGATE, false}},
	[GROUP_ROW(G_F7, 3)] = {WORDS(NONE, SAME, SAME), MODRM(RM, NOWHERE), .action = {.operation = Q_NEGATE, true}},
	[0x69] = {LONG_WORDS(UP_TO_4, SAME, SAME), MODRM(REG, RM), .action = {.operation = Q_MULTIPLY}},
	[0x6b] = {LONG_WORDS(ONE_BYTE, SAME, SAME), MODRM(REG, RM), .action = {.operation = Q_MULTIPLY}},
	[0x1af] = {LONG_WORDS(NONE, SAME, SAME), MODRM(REG, RM), .action = {.operation = Q_MULTIPLY}},

	/* mov and lea */
	[0x88] = {BYTE_PAIR(NONE, SAME, SAME), MODRM(RM, REG), .action = {.operation = Q_MOVE}},
	[0x89] = {WORDS(NONE, SAME, SAME), MODRM(RM, REG), .action = {.operation = Q_MOVE}},
	[0x8a] = {BYTE_PAIR(NONE, SAME, SAME), MODRM(REG, RM), .action = {.operation = Q_MOVE}},
	[0x8b] = {WORDS(NONE, SAME, SAME), MODRM(REG, RM), .action = {.operation = Q_MOVE}},
	[0xb0 ... 0xb3] = {SIZES(1, 1, 1, SAME, NONE, SAME), .prefixes = PLAIN, OPERANDS(OPCODE, NOWHERE), .action = {.operation = Q_MOVE}},
	[0xb8 ... 0xbf] = {WORDS(SAME, NONE, SAME), OPERANDS(OPCODE, NOWHERE), .action = {.operation = Q_MOVE}},
	[GROUP_ROW(G_C6, 0)] = {BYTES(SAME, SAME, SAME), MODRM(RM, NOWHERE), .action = {.operation = Q_MOVE}},
	[GROUP_ROW(G_C7, 0)] = {WORDS(UP_TO_4, SAME, SAME), MODRM(RM, NOWHERE), .action = {.operation = Q_MOVE}},
	[0x8d] = {SIZES(4, 0, 8, NONE, NONE, SAME), .prefixes = NO_PREFIX, MODRM(REG, NOWHERE), .action = {.operation = Q_ADDRESS}},

	/* movzx, movsx and cdqe */
	[0x1b6] = {WORDS(NONE, ONE_BYTE, ONE_BYTE), MODRM(REG, RM), .action = {.operation = Q_MOVE}, .high_bytes = 4 << FROM_RM},
	[0x1b7] = {WORDS(NONE, TWO_BYTES, TWO_BYTES), MODRM(REG, RM), .action = {.operation = Q_MOVE}},
	[0x1be] = {WORDS(NONE, ONE_BYTE, SAME), MODRM(REG, RM), .action = {.operation = Q_MOVE, 56}, .high_bytes = 4 << FROM_RM},
	[0x1bf] = {WORDS(NONE, TWO_BYTES, SAME), MODRM(REG, RM), .action = {.operation = Q_MOVE, 48}},
	[0x63] = {ONLY_64(NONE, UP_TO_4, SAME), MODRM(REG, RM), .action = {.operation = Q_MOVE, 32}},
	[0x98] = {ONLY_64(NONE, NONE, SAME), OPERANDS(RAX, RAX), .action = {.operation = Q_MOVE, 32}},

	/* push and pop */
	[0x50 ... 0x57] = {POINTERS(NONE, SAME, SAME), OPERANDS(STACK, OPCODE), .action = {.operation = Q_MOVE, .stack = -8}},
	[0x58 ... 0x5f] = {POINTERS(NONE, SAME, SAME), OPERANDS(OPCODE, STACK), .action = {.operation = Q_MOVE, .stack = 8}},
	[0x68] = {POINTERS(UP_TO_4, SAME, SAME), OPERANDS(STACK, NOWHERE), .action = {.operation = Q_MOVE, .stack = -8}},
	[0x6a] = {POINTERS(ONE_BYTE, SAME, SAME), OPERANDS(STACK, NOWHERE), .action = {.operation = Q_MOVE, .stack = -8}},

	/* Branches and conditions, but for parity. */
	[0xc3] = {POINTERS(NONE, SAME, NONE), OPERANDS(NOWHERE, STACK), .action = {.operation = Q_JUMP, BRANCH_RETURN, .stack = 8}},
	[0xe8] = {RELATIVE(UP_TO_4), .action = {.operation = Q_CALL, BRANCH_CALL}},
	[0xe9] = {RELATIVE(UP_TO_4), .action = {.operation = Q_JUMP, BRANCH_JUMP}},
	[0xeb] = {RELATIVE(ONE_BYTE), .action = {.operation = Q_JUMP, BRANCH_JUMP}},
	[GROUP_ROW(G_FF, 2)] = {POINTERS(NONE, SAME, NONE), MODRM(NOWHERE, RM), .action = {.operation = Q_CALL, BRANCH_INDIRECT_CALL}},
	[GROUP_ROW(G_FF, 4)] = {POINTERS(NONE, SAME, NONE), MODRM(NOWHERE, RM), .action = {.operation = Q_JUMP, BRANCH_INDIRECT_JUMP}},
	CONDITIONS(0x0, FLAG_OVERFLOW), CONDITIONS(0x2, FLAG_CARRY), CONDITIONS(0x4, FLAG_ZERO),
	CONDITIONS(0x6, FLAG_CARRY | FLAG_ZERO), CONDITIONS(0x8, FLAG_SIGN),
	CONDITIONS(0xc, FLAG_SIGN | FLAG_OVERFLOW), CONDITIONS(0xe, FLAG_SIGN | FLAG_OVERFLOW | FLAG_ZERO),

	/* nop, prefetch and endbr64 */
	[0x118] = {NOP}, [0x11f] = {NOP},
	[GROUP_ROW(G_0F1E, 7)] = {SIZES(4, 0, 0, NONE, NONE, NONE), .prefixes = PREFIX_F3, MODRM(NOWHERE, NOWHERE), .action = {.operation = Q_MOVE}},

	/* movups, movaps and movdqu; xorps and pxor of a register with itself */
	VECTOR_MOVES(0x110, 0x111, PACKED), VECTOR_MOVES(0x128, 0x129, PACKED),
	VECTOR_MOVES(0x16f, 0x17f, PREFIX_OPERAND_SIZE | PREFIX_F3),
	[0x157] = {VECTORS(PACKED), MODRM(REG, RM), .action = {.operation = Q_VECTOR_CLEAR}},
	[0x1ef] = {VECTORS(PREFIX_OPERAND_SIZE), MODRM(REG, RM), .action = {.operation = Q_VECTOR_CLEAR}},
};

/* clang-format on */

#undef SAME
#undef NONE
#undef ONE_BYTE
#undef TWO_BYTES
#undef UP_TO_4
#undef WIDTHS
#undef SIZES
#undef PLAIN
#undef WORDS
#undef LONG_WORDS
#undef BYTES
#undef BYTE_PAIR
#undef POINTERS
#undef ONLY_64
#undef VECTORS
#undef OPERANDS
#undef MODRM
#undef GROUP_ROW
#undef GROUP
#undef ALU
#undef SHIFT
#undef RELATIVE
#undef CONDITION
#undef CONDITIONS
#undef PACKED
#undef VECTOR_MOVES
#undef NOP
