#include "binary/effects.h"

#include "binary/x86/zydis.h"

uint8_t instruction_condition(struct binary *binary, const struct instruction *jump)
{
	struct decoded decoded;

	return decode_operands(binary, jump->address, &decoded) ? decoded.instruction.opcode & 0xf
								: 0;
}

bool instruction_stack_growth(struct binary *binary, const struct instruction *instruction,
			      int64_t *growth)
{
	struct decoded decoded;

	*growth = 0;
	if (!decode_operands(binary, instruction->address, &decoded))
		return false;
	if (!decoded_writes(&decoded, ZYDIS_REGISTER_RSP))
		return true;

	ZydisMnemonic mnemonic = decoded.instruction.mnemonic;
	if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
		*growth = decoded.instruction.operand_width / 8;
		return true;
	}
	if ((mnemonic != ZYDIS_MNEMONIC_SUB && mnemonic != ZYDIS_MNEMONIC_ADD) ||
	    decoded.operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return false;
	*growth = decoded.operands[1].imm.value.s * (mnemonic == ZYDIS_MNEMONIC_SUB ? 1 : -1);
	return true;
}

static bool number_register(ZydisRegister name, uint8_t *number)
{
	*number = name == ZYDIS_REGISTER_NONE ? OPERAND_NO_REGISTER : ZydisRegisterGetId(name);
	return name == ZYDIS_REGISTER_NONE || ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_GPR64;
}

/* `distance` is from the probe to the end of the operand's instruction. */
static bool describe(const ZydisDecodedOperand *source, uint64_t distance,
		     struct probe_operand *operand)
{
	*operand = (struct probe_operand){.index = OPERAND_NO_REGISTER};
	if (source->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return number_register(source->reg.value, &operand->base);
	if (source->type != ZYDIS_OPERAND_TYPE_MEMORY || source->mem.segment == ZYDIS_REGISTER_FS ||
	    source->mem.segment == ZYDIS_REGISTER_GS)
		return false;
	operand->is_memory = source->mem.type != ZYDIS_MEMOP_TYPE_AGEN;
	operand->scale = source->mem.scale;
	operand->displacement = source->mem.disp.value;
	if (source->mem.base != ZYDIS_REGISTER_RIP)
		return number_register(source->mem.base, &operand->base) &&
		       number_register(source->mem.index, &operand->index);
	operand->base = OPERAND_SITE_ADDRESS;
	return !__builtin_add_overflow(operand->displacement, distance, &operand->displacement);
}

/* The value that `decoded` leaves in the register that it writes. */
static bool describe_result(const struct decoded *decoded, struct probe_operand *operand)
{
	const ZydisDecodedOperand *result = &decoded->operands[0], *source = &decoded->operands[1];

	if (decoded->instruction.operand_width != 64 || result->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return false;
	if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_MOV ||
	    decoded->instruction.mnemonic == ZYDIS_MNEMONIC_LEA)
		return describe(source, decoded->instruction.length, operand);
	*operand = (struct probe_operand){.scale = 1};
	return decoded->instruction.mnemonic == ZYDIS_MNEMONIC_ADD &&
	       source->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       number_register(result->reg.value, &operand->base) &&
	       number_register(source->reg.value, &operand->index);
}

static bool describe_after(const struct decoded *before, const ZydisDecodedOperand *source,
			   uint64_t distance, struct probe_operand *operand)
{
	if (source->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return decoded_writes(before, source->reg.value)
			       ? describe_result(before, operand)
			       : describe(source, distance, operand);
	return source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       before->operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY &&
	       !decoded_writes(before, source->mem.base) &&
	       !decoded_writes(before, source->mem.index) && describe(source, distance, operand);
}

bool instruction_destination(struct binary *binary, const struct instruction *probed,
			     const struct instruction *transfer, struct probe_operand *destination)
{
	uint64_t distance = transfer->address + transfer->length - probed->address;
	struct decoded jump, before;

	if (!decode_operands(binary, transfer->address, &jump))
		return false;
	if (probed->address == transfer->address)
		return describe(&jump.operands[0], distance, destination);
	return decode_operands(binary, probed->address, &before) &&
	       describe_after(&before, &jump.operands[0], distance, destination);
}
