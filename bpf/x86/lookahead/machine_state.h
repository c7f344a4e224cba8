/* What x86-64 adds to the state of a trace. */
#pragma once

#include "bpf/lookahead/float/format.h"
#include "bpf/lookahead/values.h"

/* What the core asks of every machine. bpf/lookahead/state.h explains these. */
#define HAS_STACK_UOPS true
#define HAS_QUIET_UOPS false
#define FETCHES_STORED_CODE_AT_ONCE true
#define ADDRESS_TAG_BITS 0
#define UOPS_PER_CALL 48

#define GENERAL_REGISTERS 16

/* la->float_control holds MXCSR, whose exception flags are not kept, and x87's control word. */
#define MXCSR_EXCEPTIONS 0x3f
#define X87_CONTROL_SHIFT 32

/* Where an operand is: a register by its number, or one of the others. */
enum place {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	PLACE_AH = GENERAL_REGISTERS, /* Then CH, DH and BH. */
	PLACE_MEMORY = 20,
	PLACE_IMMEDIATE,
};

#define STACK_POINTER RSP

enum opcode_map {
	MAP_BASE,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A
};

/* An opcode as one number, such as 0x1af for 0F AF. */
#define OPCODE(map, byte) ((map) << 8 | (byte))

/* Names the code that handles an instruction which its row of opcodes.h cannot describe. */
enum operation {
	OP_NONE,

	/* The decoder deals with these. */
	OP_MOVE_ABSOLUTE,
	OP_RETURN_AND_DROP,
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

enum encoding {
	ENCODING_LEGACY,
	ENCODING_VEX,
	ENCODING_EVEX
};

/* The prefix that selects among the instructions of one opcode, numbered as in VEX. */
enum selector {
	SELECT_NONE,
	SELECT_66,
	SELECT_F3,
	SELECT_F2
};

#define SELECTED(opcode, selector) ((opcode) << 2 | (selector))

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

/* A vector instruction's row of vector_opcodes.h. */
struct vector_form {
	__u8 operation;
	__u8 element; /* In bytes. */
	__u8 shape;   /* How much of r/m it uses. */
	__u8 traits;
};

/* A decoded instruction, as machine_run() needs it. It follows a UOP_MACHINE in the cache. */
struct instruction {
	__s32 immediate;
	struct vector_form form;
	__u8 length;
	__u8 prefixes; /* enum prefix */
	__u8 selector;
	__u8 encoding;
	__u8 rex; /* VEX and EVEX are translated to it. */
	__u8 map; /* 0 for one-byte opcodes, then 0F, 0F38 and 0F3A. */
	__u8 opcode;
	__u8 modrm;
	__u8 operation;
	__u8 size;		  /* Of a general operand, in bytes. */
	__u8 reg, rm, vvvv;	  /* Register numbers, with their extension bits. */
	__u8 in_memory;		  /* Whether r/m is in memory. */
	__u8 destination, source; /* enum place */
	__u8 vector_size;
	__u8 mask, zeroing, broadcast; /* EVEX */
} __attribute__((aligned(8), may_alias));

/*
 * The decoder's struct parts without its pointers, since the verifier cannot follow those from one
 * routine to the next.
 */
struct decoding {
	__u64 address, displacement, immediate;
	__u64 row;
	__u8 width;
	__u8 reg, rm;
	__u8 refusal; /* enum stop_reason; STOP_LENGTH if it can run. */
};

#define MACHINE_STATE                                                                              \
	__u64 backward; /* DF */                                                                   \
	struct instruction instruction;                                                            \
	struct decoding decoding;                                                                  \
	struct vector first, second, outcome;                                                      \
	struct float_unit float_unit;                                                              \
	__u64 float_result_size;                                                                   \
	struct value masks[8];

INLINE __u64 full_opcode(const struct instruction *instruction)
{
	return OPCODE(instruction->map, instruction->opcode);
}

/* The reg field where it extends the opcode. */
INLINE __u64 opcode_extension(const struct instruction *instruction)
{
	return instruction->modrm >> 3 & 7;
}

/* The r/m operand, where it is not a byte register. */
INLINE __u64 rm_place(const struct instruction *instruction)
{
	return instruction->in_memory ? PLACE_MEMORY : instruction->rm % 16;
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
