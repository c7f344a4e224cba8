/* Decodes a vector instruction's form, and turns the plain moves into micro-operations. */
#pragma once

#include "decode.h"
#include "vector_opcodes.h"

INLINE __u64 shape_size(const struct lookahead *la)
{
	const struct instruction *instruction = &la->instruction;
	__u64 shape = FRESH(la->instruction.form.shape);

	if (shape == ONE || (instruction->broadcast && instruction->in_memory))
		return la->instruction.form.element;
	/* movddup loads just the half of an XMM that it uses. */
	if (la->instruction.form.operation == V_DUPLICATE && la->instruction.form.element == 8 &&
	    instruction->vector_size == 16)
		return 8;
	return shape < ONE ? (__u64)instruction->vector_size >> shape : shape;
}

/* SSE and VEX ignore W in the older instructions, where EVEX takes it for the element size. */
INLINE bool element_follows_w(const struct lookahead *la)
{
	__u64 operation = la->instruction.form.operation;

	return la->instruction.encoding == ENCODING_EVEX || operation < V_FIRST_PARALLEL ||
	       la->instruction.form.traits & PER_ELEMENT;
}

/* Fills la->instruction.form, with its element and shape turned into bytes. */
ROUTINE int find_vector_form(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	la->instruction.form =
		AT(vector_forms, FORM_INDEX(full_opcode(instruction), instruction->selector));
	if (!(la->instruction.form.traits >> instruction->encoding % 4 & 1))
		return refuse(la, STOP_UNMODELLED);
	if (la->instruction.form.element & BY_W)
		la->instruction.form.element =
			(la->instruction.form.element & ~BY_W)
			<< (instruction->rex & REX_W && element_follows_w(la));
	/* Between registers the broadcast bit means that the length is a rounding mode. */
	if (instruction->broadcast && !instruction->in_memory)
		instruction->vector_size = VECTOR_SIZE;
	if (instruction->vector_size > VECTOR_SIZE)
		return refuse(la, STOP_FAULT);
	la->instruction.form.shape = shape_size(la);
	if (instruction->encoding != ENCODING_EVEX)
		return 0;
	/* These broadcast elements of another size than those that they mask. */
	if (instruction->broadcast && la->instruction.form.operation == V_PACK)
		return refuse(la, STOP_UNMODELLED);
	if (instruction->prefixes & PREFIX_ADDRESS_SIZE ||
	    (instruction->mask && la->instruction.form.operation == V_MOVE_SCALAR) ||
	    (instruction->mask && full_opcode(instruction) == 0x259 && !(instruction->rex & REX_W)))
		return refuse(la, STOP_UNMODELLED);
	/* With EVEX, a displacement of one byte is scaled by the operand's size. */
	if (instruction->modrm >> 6 == 1)
		la->decoding.displacement *= la->instruction.form.shape;
	return 0;
}

INLINE bool has_equal_operands(const struct instruction *instruction)
{
	__u64 first =
		instruction->encoding == ENCODING_LEGACY ? instruction->reg : instruction->vvvv;

	return !instruction->in_memory && first == instruction->rm;
}

/*
 * Emits a micro-operation for a move of a whole vector, or for clearing one. Returns false for any
 * other instruction.
 */
ROUTINE int translate_vector_move(struct lookahead *la)
{
	if (!la)
		return false;
	const struct instruction *instruction = &la->instruction;
	bool clears = la->instruction.form.operation == V_XOR && has_equal_operands(instruction);
	bool to_rm = la->instruction.form.traits & TO_RM;

	if (instruction->mask || !(clears || la->instruction.form.operation == V_MOVE))
		return false;

	struct uop *uop = emit_access(la, UOP_VECTOR_LOAD, instruction->reg,
				      clears ? 0 : la->instruction.form.shape);

	uop->replaced = instruction->encoding == ENCODING_LEGACY ? 16 : VECTOR_SIZE;
	if (!instruction->in_memory) {
		uop->code = UOP_VECTOR_MOVE;
		uop->to = to_rm ? instruction->rm : instruction->reg;
		uop->b = to_rm ? instruction->reg : instruction->rm;
	} else if (to_rm) {
		uop->code = UOP_VECTOR_STORE;
	}
	return true;
}
