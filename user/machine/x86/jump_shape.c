/* Follows an indirect jump's register back to the table that it was loaded from. */
#include <glib.h>

#include "machine/x86/operations.h"
#include "machine/x86/zydis.h"

#define MOST_INSTRUCTIONS_BACK 32

struct slice {
	const struct machine_code *code;
	const struct instruction *first;
};

/* The last instruction before `user` that writes the register, or NULL. */
static const struct instruction *find_writer(const struct slice *slice,
					     const struct instruction *user, ZydisRegister name,
					     struct decoded *decoded)
{
	while (user > slice->first && !instruction_is_call(--user) &&
	       decode_operands(slice->code, user->address, decoded)) {
		if (decoded_writes(decoded, whole_register(name)))
			return user;
	}
	return NULL;
}

/* The address that the register holds at `user`, or 0 if it is not a constant. */
static uint64_t constant_in(const struct slice *slice, const struct instruction *user,
			    ZydisRegister name)
{
	struct decoded decoded;
	const struct instruction *writer = find_writer(slice, user, name, &decoded);

	return writer && (decoded.instruction.mnemonic == ZYDIS_MNEMONIC_LEA
				  ? decoded.operands[1].mem.base == ZYDIS_REGISTER_RIP
				  : decoded.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		       ? writer->data
		       : 0;
}

static struct jump_shape shape_of_load(const struct slice *slice, const struct instruction *load,
				       const ZydisDecodedOperand *source)
{
	if (source->type != ZYDIS_OPERAND_TYPE_MEMORY || source->mem.index == ZYDIS_REGISTER_NONE)
		return (struct jump_shape){JUMP_BY_POINTER, 0};
	return (struct jump_shape){JUMP_BY_ADDRESS_TABLE,
				   source->mem.base == ZYDIS_REGISTER_NONE
					   ? load->data
					   : constant_in(slice, load, source->mem.base)};
}

static struct jump_shape shape_of_sum(const struct slice *slice, const struct instruction *sum,
				      ZydisRegister a, ZydisRegister b)
{
	return (struct jump_shape){JUMP_BY_RELATIVE_TABLE,
				   constant_in(slice, sum, a) ?: constant_in(slice, sum, b)};
}

struct jump_shape x86_jump_shape(const struct machine_code *code, const struct instruction *first,
				 const struct instruction *jump)
{
	const struct slice slice = {code, jump - MIN(jump - first, MOST_INSTRUCTIONS_BACK)};
	const struct jump_shape unknown = {JUMP_BY_POINTER, 0};
	struct decoded decoded;

	if (!decode_operands(code, jump->address, &decoded))
		return unknown;
	if (decoded.operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER)
		return shape_of_load(&slice, jump, &decoded.operands[0]);

	const struct instruction *writer =
		find_writer(&slice, jump, decoded.operands[0].reg.value, &decoded);
	const ZydisDecodedOperand *result = &decoded.operands[0], *source = &decoded.operands[1];
	ZydisMnemonic mnemonic = writer ? decoded.instruction.mnemonic : ZYDIS_MNEMONIC_INVALID;

	if (mnemonic == ZYDIS_MNEMONIC_MOV)
		return shape_of_load(&slice, writer, source);
	if (mnemonic == ZYDIS_MNEMONIC_ADD && source->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return shape_of_sum(&slice, writer, result->reg.value, source->reg.value);
	if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.index != ZYDIS_REGISTER_NONE)
		return shape_of_sum(&slice, writer, source->mem.base, source->mem.index);
	return unknown;
}
