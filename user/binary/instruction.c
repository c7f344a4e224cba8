#include "binary/instruction.h"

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

bool instruction_decode(struct binary *binary, uint64_t address, struct instruction *instruction)
{
	const struct machine_code code = binary_code(binary, address, address);

	return binary->machine->decode(&code, address, instruction);
}

bool instructions_decode(struct binary *binary, const struct function *function,
			 GArray *instructions)
{
	const struct machine_code code = {function->address, function->size,
					  binary_bytes(binary, function->address, function->size)};
	struct instruction instruction;

	for (uint64_t offset = 0; offset < function->size; offset += instruction.length) {
		if (!code.bytes ||
		    !binary->machine->decode(&code, function->address + offset, &instruction))
			return false;
		g_array_append_val(instructions, instruction);
	}
	return true;
}

char *instruction_text(struct binary *binary, uint64_t address)
{
	const struct machine_code code = binary_code(binary, address, address);

	return binary->machine->text(&code, address) ?: g_strdup("(bad)");
}

struct shape instruction_shape(struct binary *binary, uint64_t address)
{
	const struct machine_code code = binary_code(binary, address, address);

	return binary->machine->shape(&code, address);
}
