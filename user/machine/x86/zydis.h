/* An instruction with its operands, for the files of this folder. */
#pragma once

#include <Zydis/Zydis.h>

#include "machine/instruction.h"

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

const ZydisDecoder *zydis_decoder(void);

bool decode_operands(const struct machine_code *code, uint64_t address, struct decoded *decoded);

static inline ZydisRegister whole_register(ZydisRegister part)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

static inline bool decoded_writes(const struct decoded *decoded, ZydisRegister whole)
{
	for (unsigned i = 0; i < decoded->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    whole_register(operand->reg.value) == whole)
			return true;
	}
	return false;
}
