/* What a probe on an instruction can tell about the instruction's outcome. */
#pragma once

#include "binary/instruction.h"
#include "probe_site.h"

/* The value of probe_site.condition for a conditional jump that can be probed. */
uint32_t instruction_condition(struct binary *binary, const struct instruction *jump);

/* The bytes that a probe's breakpoint replaces there, with the first one lowest. */
uint32_t instruction_hidden_code(struct binary *binary, uint64_t address);

/*
 * By how many bytes it grows the stack. False if that is not a constant, or if it overwrites a
 * register that holds the return address. A probe after it could then not find that address.
 */
bool instruction_stack_growth(struct binary *binary, const struct instruction *instruction,
			      int64_t *growth);

/*
 * Where an indirect jump or call will go, in terms of the registers at `probed`, which is that
 * instruction or the one just before it. False if those do not tell.
 */
bool instruction_destination(struct binary *binary, const struct instruction *probed,
			     const struct instruction *transfer, struct probe_operand *destination);

/* Whether it may change the register with that number. */
bool instruction_writes(struct binary *binary, const struct instruction *instruction,
			uint8_t number);

/*
 * Rewrites an operand (without an index) so that, read before the instruction, it gives the value
 * that it had after it. If that is impossible, returns false and leaves it unchanged.
 */
bool instruction_trace_back(struct binary *binary, const struct instruction *instruction,
			    struct probe_operand *operand);
