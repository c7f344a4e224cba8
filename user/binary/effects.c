#include "binary/effects.h"

#include "base/byte_cursor.h"
#include "machine/effects.h"

uint32_t instruction_condition(struct binary *binary, const struct instruction *jump)
{
	const struct machine_code code = binary_code(binary, jump->address, jump->address);

	return binary_machine(binary)->effects->condition(&code, jump);
}

uint32_t instruction_hidden_code(struct binary *binary, uint64_t address)
{
	uint8_t size = binary_machine(binary)->effects->breakpoint_size;
	const uint8_t *bytes = binary_bytes(binary, address, size);

	return byte_cursor_take(&(struct byte_cursor){.data = bytes, .size = bytes ? size : 0},
				size);
}

bool instruction_stack_growth(struct binary *binary, const struct instruction *instruction,
			      int64_t *growth)
{
	const struct machine_code code =
		binary_code(binary, instruction->address, instruction->address);

	return binary_machine(binary)->effects->stack_growth(&code, instruction, growth);
}

bool instruction_destination(struct binary *binary, const struct instruction *probed,
			     const struct instruction *transfer, struct probe_operand *destination)
{
	const struct machine_code code = binary_code(binary, probed->address, transfer->address);

	return binary_machine(binary)->effects->destination(&code, probed, transfer, destination);
}

bool instruction_writes(struct binary *binary, const struct instruction *instruction,
			uint8_t number)
{
	const struct machine_code code =
		binary_code(binary, instruction->address, instruction->address);

	return binary_machine(binary)->effects->writes(&code, instruction, number);
}

bool instruction_trace_back(struct binary *binary, const struct instruction *instruction,
			    struct probe_operand *operand)
{
	const struct machine_code code =
		binary_code(binary, instruction->address, instruction->address);

	return binary_machine(binary)->effects->trace_back(&code, instruction, operand);
}
