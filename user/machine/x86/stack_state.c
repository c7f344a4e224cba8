#include "machine/x86/operations.h"
#include "machine/x86/zydis.h"

#define WORD 8
#define NONE (-1)

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static int32_t moved(int32_t depth, int64_t growth)
{
	return depth >= 0 && growth >= -depth && growth < MAX_FRAME_WORDS * WORD - depth
		       ? depth + growth
		       : NONE;
}

static int32_t depth_in(const struct stack_state *state, ZydisRegister name)
{
	return name == ZYDIS_REGISTER_RSP   ? state->depth
	       : name == ZYDIS_REGISTER_RBP ? state->frame
					    : NONE;
}

/* Of what a mov, lea, add or sub leaves in its register. */
static int32_t resulting_depth(const struct stack_state *state, const struct decoded *decoded)
{
	const ZydisDecodedOperand *result = &decoded->operands[0], *source = &decoded->operands[1];
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;

	if (decoded->instruction.operand_width != 64 || result->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return NONE;
	if (mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return depth_in(state, source->reg.value);
	if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.index == ZYDIS_REGISTER_NONE)
		return moved(depth_in(state, source->mem.base), -source->mem.disp.value);
	if ((mnemonic != ZYDIS_MNEMONIC_SUB && mnemonic != ZYDIS_MNEMONIC_ADD) ||
	    source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return NONE;
	return moved(depth_in(state, result->reg.value),
		     source->imm.value.s * (mnemonic == ZYDIS_MNEMONIC_SUB ? 1 : -1));
}

static void pop(struct stack_state *state, bool is_frame_pointer)
{
	if (is_frame_pointer) {
		state->frame = NONE;
		state->saved = state->saved == state->depth ? NONE : state->saved;
	}
	state->depth = moved(state->depth, -WORD);
}

void x86_stack_step(struct stack_state *state, const struct machine_code *code,
		    const struct instruction *instruction)
{
	struct decoded decoded;

	if (instruction->transfer != TRANSFER_NONE ||
	    !decode_operands(code, instruction->address, &decoded))
		return;

	const ZydisDecodedOperand *operands = decoded.operands;
	ZydisMnemonic mnemonic = decoded.instruction.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
		state->depth = moved(state->depth, decoded.instruction.operand_width / 8);
		if (is_register(operands, ZYDIS_REGISTER_RBP) && state->saved < 0)
			state->saved = state->depth;
	} else if (mnemonic == ZYDIS_MNEMONIC_POP && !is_register(operands, ZYDIS_REGISTER_RSP)) {
		pop(state, is_register(operands, ZYDIS_REGISTER_RBP));
	} else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
		state->depth = state->frame;
		pop(state, true);
	} else if (decoded_writes(&decoded, ZYDIS_REGISTER_RSP)) {
		state->depth = resulting_depth(state, &decoded);
	} else if (decoded_writes(&decoded, ZYDIS_REGISTER_RBP)) {
		state->frame = resulting_depth(state, &decoded);
		state->has_no_frame = state->saved < 0 && mnemonic == ZYDIS_MNEMONIC_XOR &&
				      is_register(&operands[1], operands->reg.value);
	}
}

struct frame_rule x86_stack_rule(const struct stack_state *state)
{
	int32_t depth = state->depth >= 0 ? state->depth : state->frame;

	/* A function that returns would have saved its caller's first. */
	if (state->has_no_frame)
		return (struct frame_rule){.kind = FRAME_OUTERMOST};
	if (depth < 0 || depth % WORD || state->saved >= MAX_BP_WORDS * WORD)
		return (struct frame_rule){.kind = FRAME_UNKNOWN};
	return (struct frame_rule){
		.frame_words = depth / WORD + 1,
		.saved = state->saved >= 0 ? state->saved / WORD + 1 : 0,
		.kind = state->depth >= 0 ? FRAME_ABOVE_SP : FRAME_ABOVE_BP,
	};
}
