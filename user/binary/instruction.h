/* What the rest of the program needs to know about one machine instruction. */
#pragma once

#include "binary/file.h"
#include "binary/function.h"

#define LONGEST_INSTRUCTION 15

enum transfer {
	TRANSFER_NONE,
	TRANSFER_CONDITIONAL,
	TRANSFER_JUMP,
	TRANSFER_INDIRECT_JUMP,
	TRANSFER_CALL,
	TRANSFER_INDIRECT_CALL,
	TRANSFER_RETURN,
	TRANSFER_TRAP, /* Never continues: ud2, hlt. */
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

/* False if the bytes there are no instruction. */
bool instruction_decode(struct binary *binary, uint64_t address, struct instruction *instruction);

/* Appends the function's instructions, as far as they can be decoded. Returns whether all could. */
bool instructions_decode(struct binary *binary, const struct function *function,
			 GArray *instructions);

/* Disassembly, to be freed with g_free(). */
char *instruction_text(struct binary *binary, uint64_t address);
