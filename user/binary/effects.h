/* What a probe on an instruction can tell about the instruction's outcome. */
#pragma once

#include "binary/instruction.h"
#include "probe_site.h"

/* For a conditional jump that can be probed: probe_site.condition. */
uint8_t instruction_condition(struct binary *binary, const struct instruction *jump);

/* By how many bytes it grows the stack. False if that is not a constant. */
bool instruction_stack_growth(struct binary *binary, const struct instruction *instruction,
			      int64_t *growth);

/*
 * Where an indirect jump or call will go, in terms of the registers at `probed`, which is that
 * instruction or the one just before it. False if those do not tell.
 */
bool instruction_destination(struct binary *binary, const struct instruction *probed,
			     const struct instruction *transfer, struct probe_operand *destination);
