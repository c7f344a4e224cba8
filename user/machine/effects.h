/* What a probe on an instruction can tell about its outcome. binary/effects.h describes each. */
#pragma once

#include "machine/instruction.h"
#include "probe_site.h"

struct machine_effects {
	uint8_t (*condition)(const struct machine_code *code, const struct instruction *jump);
	bool (*stack_growth)(const struct machine_code *code, const struct instruction *instruction,
			     int64_t *growth);
	bool (*destination)(const struct machine_code *code, const struct instruction *probed,
			    const struct instruction *transfer, struct probe_operand *destination);
	bool (*writes)(const struct machine_code *code, const struct instruction *instruction,
		       uint8_t number);
	bool (*trace_back)(const struct machine_code *code, const struct instruction *instruction,
			   struct probe_operand *operand);
};
