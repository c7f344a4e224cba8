#include "binary/instruction.h"

#include "binary/code_marks.h"
#include "binary/state.h"

struct machine_code binary_code(struct binary *binary, uint64_t first, uint64_t last)
{
	const struct machine *machine = binary->machine;
	const struct extent *segment =
		machine->look_back ? extent_at(binary->segments, first) : NULL;
	struct machine_code code = {
		.address =
			first - (segment ? MIN(machine->look_back, first - segment->address) : 0)};

	code.bytes =
		binary_bytes_up_to(binary, code.address,
				   last - code.address + machine->longest_instruction, &code.size);
	return code;
}

static bool decode(struct binary *binary, const struct machine_code *code, uint64_t address,
		   struct instruction *instruction)
{
	const struct machine *machine = binary->machine;

	if (!machine->decode(code, address, instruction))
		return false;
	if (machine->find_veneer && instruction->target)
		instruction->target = binary_skip_veneers(binary, instruction->target);
	return true;
}

bool instruction_decode(struct binary *binary, uint64_t address, struct instruction *instruction)
{
	const struct machine_code code = binary_code(binary, address, address);

	return !binary_data_end(binary, address) && decode(binary, &code, address, instruction);
}

bool instructions_decode(struct binary *binary, const struct function *function,
			 GArray *instructions)
{
	const struct machine_code code = {function->address, function->size,
					  binary_bytes(binary, function->address, function->size)};
	bool may_hold_data = binary->machine->has_mapping_symbols;
	struct instruction instruction;

	for (uint64_t address = function->address; function_covers(function, address);) {
		uint64_t data_end = may_hold_data ? binary_data_end(binary, address) : 0;

		if (data_end && address > function->address) {
			address = data_end;
			continue;
		}
		if (data_end || !code.bytes || !decode(binary, &code, address, &instruction))
			return false;
		g_array_append_val(instructions, instruction);
		address += instruction.length;
	}
	return true;
}

char *instruction_text(struct binary *binary, uint64_t address)
{
	const struct machine_code code = binary_code(binary, address, address);
	struct instruction instruction;

	return instruction_decode(binary, address, &instruction)
		       ? binary->machine->text(&code, &instruction)
		       : g_strdup("(bad)");
}

struct shape instruction_shape(struct binary *binary, uint64_t address)
{
	const struct machine_code code = binary_code(binary, address, address);

	return binary->machine->shape(&code, address);
}
