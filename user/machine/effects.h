/* What a probe on an instruction can tell about its outcome. binary/effects.h describes each. */
#pragma once

#include "machine/instruction.h"
#include "probe_site.h"

enum exclusive_access {
	EXCLUSIVE_NONE,
	EXCLUSIVE_LOAD,
	EXCLUSIVE_STORE,
	EXCLUSIVE_CLEAR, /* Gives up a sequence without storing. */
};

struct machine_effects {
	/* The registers of the C calling convention, numbered as in probe_site.h. */
	uint8_t arguments[3], returned_value;
	/* The bytes that a uprobe writes over its instruction, with the first one lowest. */
	uint32_t breakpoint;
	uint8_t breakpoint_size;

	uint32_t (*condition)(const struct machine_code *code, const struct instruction *jump);
	bool (*stack_growth)(const struct machine_code *code, const struct instruction *instruction,
			     int64_t *growth);
	bool (*destination)(const struct machine_code *code, const struct instruction *probed,
			    const struct instruction *transfer, struct probe_operand *destination);
	bool (*writes)(const struct machine_code *code, const struct instruction *instruction,
		       uint8_t number);
	bool (*trace_back)(const struct machine_code *code, const struct instruction *instruction,
			   struct probe_operand *operand);
	/* NULL if the machine has no such accesses. */
	enum exclusive_access (*exclusive_access)(const struct machine_code *code,
						  uint64_t address);
};

/* Whether this CPU demands landing pads in the files that have them. Defined in host/. */
bool host_checks_branch_targets(void);

/* Puts `value` in the place of the operand's base. False if no operand can express the result. */
static inline bool operand_substitute(struct probe_operand *operand, struct probe_operand value)
{
	if ((value.is_memory && (operand->is_memory || operand->displacement)) ||
	    __builtin_add_overflow(value.displacement, operand->displacement, &value.displacement))
		return false;
	value.is_memory |= operand->is_memory;
	*operand = value;
	return true;
}
