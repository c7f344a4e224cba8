#include "machine/arm64/moves.h"
#include "machine/arm64/operations.h"

/* brk #5, which is BRK64_OPCODE_UPROBES in Linux. */
#define UPROBE_BREAKPOINT 0xd42000a0

static bool writes_register(uint32_t word, unsigned number)
{
	return number <= A64_SP && a64_written_registers(word) >> number & 1;
}

static uint8_t register_or_none(unsigned number)
{
	return number == A64_ZERO ? OPERAND_NO_REGISTER : number;
}

/* BPF takes the instruction apart, since a condition can also name a register and a bit. */
static uint32_t find_condition(const struct machine_code *code, const struct instruction *jump)
{
	uint32_t word;

	return a64_word_at(code, jump->address, &word) ? word : 0;
}

static bool find_stack_growth(const struct machine_code *code,
			      const struct instruction *instruction, int64_t *growth)
{
	struct a64_access access;
	int64_t addend;
	uint32_t word;

	*growth = 0;
	if (!a64_word_at(code, instruction->address, &word) ||
	    (writes_register(word, A64_LINK_REGISTER) && !a64_signs_or_strips_link(word)))
		return false;
	if (!writes_register(word, A64_SP))
		return true;
	if (a64_decode_access(word, &access))
		addend = access.writeback;
	else if (!a64_adds_constant(word, &addend) || a64_rn(word) != A64_SP)
		return false;
	*growth = -addend;
	return true;
}

static bool writes(const struct machine_code *code, const struct instruction *instruction,
		   uint8_t number)
{
	uint32_t word;

	return !a64_word_at(code, instruction->address, &word) || writes_register(word, number);
}

/* Any access that is not a plain load counts, and so do system instructions such as `dc zva`. */
static bool may_write_memory(uint32_t word)
{
	struct a64_access access;

	if (a64_decode_access(word, &access))
		return !access.is_load;
	return a64_is(word, 0x0a000000, 0x08000000) || a64_is(word, 0x9e000000, 0x84000000) ||
	       a64_is(word, 0xfff80000, 0xd5080000);
}

/* The value that the instruction leaves in the register with this number, which it writes. */
static bool describe_register(uint32_t word, unsigned number, struct probe_operand *value)
{
	struct a64_access access;
	int64_t addend;

	*value = (struct probe_operand){.base = a64_rn(word), .index = OPERAND_NO_REGISTER};
	if (a64_decode_access(word, &access)) {
		bool is_second = access.registers[1] == number;

		value->is_memory = true;
		value->displacement = access.offset + is_second * (int64_t)sizeof(uint64_t);
		return access.is_load && number != A64_SP &&
		       (is_second || access.registers[0] == number);
	}
	if (a64_adds_constant(word, &addend)) {
		value->displacement = addend;
		return true;
	}
	if (a64_is(word, 0xffe0ffe0, 0xaa0003e0)) { /* mov Xd, Xm. */
		value->base = register_or_none(a64_rm(word));
		return true;
	}
	value->base = OPERAND_NO_REGISTER;
	return a64_is(word, 0x7fffffe0, 0x52800000); /* mov Xd, #0. */
}

static bool trace_back(const struct machine_code *code, const struct instruction *instruction,
		       struct probe_operand *operand)
{
	struct probe_operand value;
	uint32_t word;

	if (instruction->is_system_call || !a64_word_at(code, instruction->address, &word) ||
	    (operand->is_memory && may_write_memory(word)))
		return false;
	return !writes_register(word, operand->base) ||
	       (describe_register(word, operand->base, &value) &&
		operand_substitute(operand, value));
}

static bool find_destination(const struct machine_code *code, const struct instruction *probed,
			     const struct instruction *transfer, struct probe_operand *destination)
{
	uint32_t word;

	if (!a64_word_at(code, transfer->address, &word))
		return false;
	*destination = (struct probe_operand){.base = register_or_none(a64_rn(word)),
					      .index = OPERAND_NO_REGISTER};
	return probed->address == transfer->address || trace_back(code, probed, destination);
}

static enum exclusive_access find_exclusive_access(const struct machine_code *code,
						   uint64_t address)
{
	uint32_t word;

	if (!a64_word_at(code, address, &word))
		return EXCLUSIVE_NONE;
	if (a64_is(word, 0xfffff0ff, 0xd503305f))
		return EXCLUSIVE_CLEAR;
	/* The pairs of the two smallest sizes are casp, which needs no monitor. */
	if (!a64_is(word, 0x3e800000, 0x08000000) || a64_is(word, 0x80200000, 0x00200000))
		return EXCLUSIVE_NONE;
	return a64_bit(word, 22) ? EXCLUSIVE_LOAD : EXCLUSIVE_STORE;
}

const struct machine_effects arm64_effects = {
	.arguments = {0, 1, 2},
	.returned_value = 0,
	.breakpoint = UPROBE_BREAKPOINT,
	.breakpoint_size = A64_LENGTH,
	.condition = find_condition,
	.stack_growth = find_stack_growth,
	.destination = find_destination,
	.writes = writes,
	.trace_back = trace_back,
	.exclusive_access = find_exclusive_access,
};
