/* The fields of an A64 instruction, which is always one little-endian word of 32 bits. */
#pragma once

#include <string.h>

#include "machine/instruction.h"

#define A64_LENGTH 4
#define A64_NOP 0xd503201f

/* How many instructions may lie between the `adrp` of an address and the one that completes it. */
#define A64_LOOK_BACK 60

#define A64_FRAME_POINTER 29
#define A64_LINK_REGISTER 30
/* In a register field, 31 means the stack pointer or zero, depending on the instruction. */
#define A64_SP 31
#define A64_ZERO 31

static inline bool a64_word_at(const struct machine_code *code, uint64_t address, uint32_t *word)
{
	uint64_t size;
	const uint8_t *bytes = machine_code_at(code, address, &size);

	if (size < A64_LENGTH || address % A64_LENGTH)
		return false;
	memcpy(word, bytes, A64_LENGTH);
	return true;
}

/* For an instruction that was decoded from this code. */
static inline uint32_t a64_word_of(const struct machine_code *code,
				   const struct instruction *instruction)
{
	uint32_t word;

	return a64_word_at(code, instruction->address, &word) ? word : 0;
}

/* Bits `high` down to `low`, as the architecture's manual writes a field. */
static inline uint32_t a64_bits(uint32_t word, unsigned high, unsigned low)
{
	return word >> low & (UINT32_MAX >> (31 - high + low));
}

static inline int64_t a64_signed_bits(uint32_t word, unsigned high, unsigned low)
{
	return (int32_t)(word << (31 - high)) >> (31 - high + low);
}

static inline bool a64_bit(uint32_t word, unsigned bit)
{
	return word >> bit & 1;
}

static inline bool a64_is(uint32_t word, uint32_t mask, uint32_t value)
{
	return (word & mask) == value;
}

/* The result, or the register that is loaded or stored. */
static inline unsigned a64_rd(uint32_t word)
{
	return a64_bits(word, 4, 0);
}

/* The first source, or the base of an address. */
static inline unsigned a64_rn(uint32_t word)
{
	return a64_bits(word, 9, 5);
}

/* The second source, or the index of an address. */
static inline unsigned a64_rm(uint32_t word)
{
	return a64_bits(word, 20, 16);
}

/* The second register of a pair, or the addend of a multiplication. */
static inline unsigned a64_rt2(uint32_t word)
{
	return a64_bits(word, 14, 10);
}

static inline bool a64_is_adr(uint32_t word)
{
	return a64_is(word, 0x9f000000, 0x10000000);
}

static inline bool a64_is_adrp(uint32_t word)
{
	return a64_is(word, 0x9f000000, 0x90000000);
}

/* What an `adr` or `adrp` at `address` leaves in its register. */
static inline uint64_t a64_adr_value(uint32_t word, uint64_t address)
{
	int64_t distance = a64_signed_bits(word, 23, 5) * 4 + a64_bits(word, 30, 29);

	return a64_is_adrp(word) ? (address & ~UINT64_C(0xfff)) + distance * 4096
				 : address + distance;
}

/* `mov Rd, Rm`, of either width. */
static inline bool a64_is_move(uint32_t word)
{
	return a64_is(word, 0x7fe0ffe0, 0x2a0003e0);
}

/* `add Xd, Xn, #imm12`, without a shift. */
static inline bool a64_is_add_immediate(uint32_t word)
{
	return a64_is(word, 0xffc00000, 0x91000000);
}

/* `ldr Xt, [Xn, #imm12 * 8]`. */
static inline bool a64_is_load_pointer(uint32_t word)
{
	return a64_is(word, 0xffc00000, 0xf9400000);
}

/*
 * A bit for each of x0 to x30 that the instruction may change, and bit 31 for the stack pointer.
 * It errs towards too many. A call changes only the link register; what its callee does is not
 * here.
 */
uint32_t a64_written_registers(uint32_t word);
