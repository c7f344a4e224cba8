#include "machine/x86/operations.h"
#include "machine/x86/zydis.h"

/* No linker puts a program's code or data lower. */
#define LOWEST_ADDRESS 0x10000
#define CONDITION_MASK 0xf

static uint64_t unless_address(int64_t value)
{
	return value >= LOWEST_ADDRESS && value <= INT32_MAX ? 0 : value;
}

static bool is_on_stack(const ZydisDecodedOperand *operand)
{
	return operand->mem.base == ZYDIS_REGISTER_RSP || operand->mem.base == ZYDIS_REGISTER_RBP;
}

/* Returns whether the operand is a constant, or a field of an object. */
static bool add_operand(struct shape *shape, const ZydisDecodedOperand *operand)
{
	uint64_t constant = 0;

	switch (operand->type) {
	case ZYDIS_OPERAND_TYPE_REGISTER:
		shape->exact = hash_mix(shape->exact, operand->reg.value);
		return false;
	case ZYDIS_OPERAND_TYPE_MEMORY:
		if (operand->mem.base != ZYDIS_REGISTER_RIP)
			constant = unless_address(operand->mem.disp.value);
		shape->exact =
			hash_mix(hash_mix(shape->exact, operand->mem.base), operand->mem.index);
		break;
	case ZYDIS_OPERAND_TYPE_IMMEDIATE:
		constant = operand->imm.is_relative ? 0 : unless_address(operand->imm.value.s);
		break;
	default:
		return false;
	}
	shape->exact = hash_mix(shape->exact, constant);
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && is_on_stack(operand))
		return false;
	shape->constants = hash_mix(shape->constants, constant);
	return true;
}

/* These come and go with the allocation of registers. */
static bool only_copies(const ZydisDecodedInstruction *instruction)
{
	return instruction->meta.category == ZYDIS_CATEGORY_DATAXFER ||
	       instruction->meta.category == ZYDIS_CATEGORY_PUSH ||
	       instruction->meta.category == ZYDIS_CATEGORY_POP ||
	       instruction->mnemonic == ZYDIS_MNEMONIC_LEA;
}

struct shape x86_shape(const struct machine_code *code, uint64_t address)
{
	struct decoded decoded;
	const ZydisDecodedInstruction *instruction = &decoded.instruction;

	if (!decode_operands(code, address, &decoded) ||
	    instruction->mnemonic == ZYDIS_MNEMONIC_NOP ||
	    instruction->mnemonic == ZYDIS_MNEMONIC_INT3 ||
	    (instruction->mnemonic == ZYDIS_MNEMONIC_JMP && instruction->raw.imm[0].is_relative))
		return (struct shape){0};

	uint64_t operation = hash_mix(0, instruction->mnemonic);
	if (instruction->meta.category == ZYDIS_CATEGORY_COND_BR) {
		uint8_t condition = (CONDITION_MASK + 1) | (instruction->opcode & CONDITION_MASK);
		uint64_t either_way = hash_mix(1, condition / 2);

		return (struct shape){operation, either_way, either_way, condition};
	}

	struct shape shape = {operation, operation, operation, 0};
	bool has_constant = false;
	for (unsigned i = 0; i < instruction->operand_count_visible; i++)
		has_constant |= add_operand(&shape, &decoded.operands[i]);
	if (only_copies(instruction)) {
		shape.operation = 0;
		shape.constants = has_constant ? shape.constants : 0;
	}
	return shape;
}
