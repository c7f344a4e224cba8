/* What the rest of the program needs to know about one machine instruction. */
#pragma once

#include "binary/binary.h"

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
	uint8_t length;
	enum transfer transfer;
	enum probe_cost probe_cost;
	bool is_nop;
};

/* False if the bytes there are no instruction. */
bool instruction_decode(struct binary *binary, uint64_t address, struct instruction *instruction);

/* Disassembly, to be freed with g_free(). */
char *instruction_text(struct binary *binary, uint64_t address);
