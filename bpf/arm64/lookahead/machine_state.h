/* What arm64 adds to the state of a trace. */
#pragma once

#include "bpf/lookahead/float/format.h"
#include "bpf/lookahead/uops.h"
#include "bpf/lookahead/values.h"

/* What the core asks of every machine. bpf/lookahead/state.h explains these. */
#define HAS_STACK_UOPS false
#define HAS_QUIET_UOPS true
#define FETCHES_STORED_CODE_AT_ONCE false
#define ADDRESS_TAG_BITS 8
#define UOPS_PER_CALL 16

#define INSTRUCTION_SIZE 4
#define LONGEST_INSTRUCTION INSTRUCTION_SIZE

/* x0 to x30 and sp. In an instruction, the number 31 means either sp or the zero register. */
#define GENERAL_REGISTERS 32
#define LINK_REGISTER 30
#define STACK_POINTER 31

/* A register that holds the address of the last exclusive load, or 0 if none is open. */
#define EXCLUSIVE_ADDRESS (TEMPORARY_B + 1)

#define NEON_SIZE 16
#define PREDICATE_COUNT 16

/* The routine that runs an instruction for which the core has no micro-operations. */
enum operation {
	OP_DIVIDE,
	OP_MULTIPLY_HIGH,
	OP_CHECKSUM,
	OP_BIT_ORDER,
	OP_SIGN_POINTER,
	OP_ATOMIC,
	OP_COMPARE_AND_SWAP,
	OP_STORE_EXCLUSIVE,
	OP_SYSTEM_REGISTER,
	OP_ZERO_BLOCK,
	OP_STRUCTURES,
	OP_FLOAT,
	OP_NEON,
	OP_WHILE,
	OP_SET_PREDICATE,
	OP_BROADCAST,
	OP_PREDICATED_ACCESS,
};

/* It follows a UOP_MACHINE in the cache of blocks. */
struct instruction {
	__u32 word;
	__u32 operation;
} __attribute__((aligned(8), may_alias));

/* Where an operand's elements lie in its vector, in bytes. */
struct element_layout {
	__u8 size, start, stride;
};

/* How an instruction works through its vectors, an element at a time. */
struct element_plan {
	__u8 operation; /* enum element_operation */
	__u8 traits;	/* enum element_trait */
	__u8 rounding;
	__u8 fraction_bits; /* Of the fixed-point side of a conversion. */
	struct element_layout a, b, result;
};

#define MACHINE_STATE                                                                              \
	/* The caller may set these after lookahead_begin(), which makes them unknown. */          \
	struct value clock_frequency; /* cntfrq_el0 */                                             \
	struct value zero_block_id;   /* dczid_el0 */                                              \
	__u64 vector_length;	      /* SVE's, in bytes, or 0 if it is not known. */              \
	__u64 signature_mask;	      /* The bits of a pointer that hold its signature. */         \
	struct value comparison;      /* Whether a cas found what it expected. */                  \
	struct element_plan plan;                                                                  \
	struct float_unit float_unit;                                                              \
	struct vector first, second, outcome;                                                      \
	struct value predicates[PREDICATE_COUNT];

/* A signature fills the bits between an address and bit 55. `top` is the highest address. */
INLINE __u64 signature_mask_above(__u64 top)
{
	return low_bits(55) & ~top;
}
