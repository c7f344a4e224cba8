#include "machine/x86/operations.h"
#include "machine/x86/zydis.h"

#define RAX 0
#define RDX 2
#define RSI 6
#define RDI 7
#define INT3 0xcc

static uint32_t find_condition(const struct machine_code *code, const struct instruction *jump)
{
	struct decoded decoded;

	return decode_operands(code, jump->address, &decoded) ? decoded.instruction.opcode & 0xf
							      : 0;
}

static bool find_stack_growth(const struct machine_code *code,
			      const struct instruction *instruction, int64_t *growth)
{
	struct decoded decoded;

	*growth = 0;
	if (!decode_operands(code, instruction->address, &decoded))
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

static bool find_destination(const struct machine_code *code, const struct instruction *probed,
			     const struct instruction *transfer, struct probe_operand *destination)
{
	uint64_t distance = transfer->address + transfer->length - probed->address;
	struct decoded jump, before;

	if (!decode_operands(code, transfer->address, &jump))
		return false;
	if (probed->address == transfer->address)
		return describe(&jump.operands[0], distance, destination);
	return decode_operands(code, probed->address, &before) &&
	       describe_after(&before, &jump.operands[0], distance, destination);
}

static bool writes(const struct machine_code *code, const struct instruction *instruction,
		   uint8_t number)
{
	struct decoded decoded;

	return number < OPERAND_NO_REGISTER &&
	       (!decode_operands(code, instruction->address, &decoded) ||
		decoded_writes(&decoded, ZydisRegisterEncode(ZYDIS_REGCLASS_GPR64, number)));
}

static bool writes_memory(const struct decoded *decoded)
{
	for (unsigned i = 0; i < decoded->instruction.operand_count; i++) {
		if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    decoded->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			return true;
	}
	return false;
}

/* The value that `decoded` leaves in the register with this number, which it writes. */
static bool describe_register(const struct decoded *decoded, uint8_t number,
			      struct probe_operand *value)
{
	const ZydisDecodedOperand *result = &decoded->operands[0], *source = &decoded->operands[1];
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;

	*value = (struct probe_operand){.base = number, .index = OPERAND_NO_REGISTER};
	if (result->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    whole_register(result->reg.value) != ZydisRegisterEncode(ZYDIS_REGCLASS_GPR64, number))
		return false;
	if (mnemonic == ZYDIS_MNEMONIC_XOR && decoded->instruction.operand_width >= 32 &&
	    source->type == ZYDIS_OPERAND_TYPE_REGISTER && source->reg.value == result->reg.value) {
		value->base = OPERAND_NO_REGISTER;
		return true;
	}
	if (mnemonic == ZYDIS_MNEMONIC_ADD && decoded->instruction.operand_width == 64 &&
	    source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		value->displacement = source->imm.value.s;
		return true;
	}
	return describe_result(decoded, value) && value->index == OPERAND_NO_REGISTER &&
	       value->base != OPERAND_SITE_ADDRESS;
}

static bool trace_back(const struct machine_code *code, const struct instruction *instruction,
		       struct probe_operand *operand)
{
	struct probe_operand value;
	struct decoded decoded;

	if (instruction->is_system_call || !decode_operands(code, instruction->address, &decoded) ||
	    (operand->is_memory && writes_memory(&decoded)))
		return false;
	if (!writes(code, instruction, operand->base))
		return true;
	return describe_register(&decoded, operand->base, &value) &&
	       operand_substitute(operand, value);
}

const struct machine_effects x86_effects = {
	.arguments = {RDI, RSI, RDX},
	.returned_value = RAX,
	.breakpoint = INT3,
	.breakpoint_size = 1,
	.condition = find_condition,
	.stack_growth = find_stack_growth,
	.destination = find_destination,
	.writes = writes,
	.trace_back = trace_back,
};
