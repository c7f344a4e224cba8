/* What the rest of the program needs to know about one instruction, on any machine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LONGEST_INSTRUCTION 15

enum transfer {
	TRANSFER_NONE,
	TRANSFER_CONDITIONAL,
	TRANSFER_JUMP,
	TRANSFER_INDIRECT_JUMP,
	TRANSFER_CALL,
	TRANSFER_INDIRECT_CALL,
	TRANSFER_RETURN,
	TRANSFER_TRAP, /* Never continues: ud2, hlt, brk, udf. */
};

/* What the kernel does when a uprobe on the instruction is hit, cheapest first. */
enum probe_cost {
	PROBE_EMULATED,
	PROBE_STEPPED,
	PROBE_NEVER, /* Refused, or run wrongly by some kernel. */
};

struct instruction {
	uint64_t address;
	uint64_t target; /* Of a direct transfer. */
	uint64_t data;	 /* An address that it may be reading or taking; else 0. */
	uint8_t length;
	enum transfer transfer : 8;
	enum probe_cost probe_cost : 8;
	bool is_nop; /* Or other padding. */
	bool is_system_call;
};

static inline bool instruction_is_call(const struct instruction *instruction)
{
	return instruction->transfer == TRANSFER_CALL ||
	       instruction->transfer == TRANSFER_INDIRECT_CALL;
}

static inline bool instruction_is_direct_jump(const struct instruction *instruction)
{
	return instruction->transfer == TRANSFER_CONDITIONAL ||
	       instruction->transfer == TRANSFER_JUMP;
}

/* Whether the next instruction can follow it. */
static inline bool instruction_runs_on(const struct instruction *instruction)
{
	return instruction->transfer == TRANSFER_NONE || instruction_is_call(instruction) ||
	       instruction->transfer == TRANSFER_CONDITIONAL;
}

/* A piece of a file's code. Whoever decodes an instruction in it may look at its neighbours. */
struct machine_code {
	uint64_t address, size;
	const uint8_t *bytes;
};

/* The bytes at `address`, and how many follow from there. NULL if the piece lacks them. */
static inline const uint8_t *machine_code_at(const struct machine_code *code, uint64_t address,
					     uint64_t *size)
{
	uint64_t offset = address - code->address;

	*size = offset < code->size ? code->size - offset : 0;
	return *size ? code->bytes + offset : NULL;
}
