/* Turns an instruction into micro-operations. */
#pragma once

#include "../shifts.h"
#include "vector_decode.h"

#define LEGACY_SYSTEM_CALL 0x80

/* Has the machine's own routine run the instruction. */
INLINE void leave_to_machine(struct lookahead *la)
{
	emit_end(la, addressing(la, UOP_MACHINE, DISCARDED, 8), la->instruction.length);
	*(struct instruction *)uop_at(la, la->draft.slot) = la->instruction;
	la->draft.slot += sizeof(struct instruction) / sizeof(struct uop);
}

INLINE void emit_stop(struct lookahead *la, enum stop_reason reason)
{
	emit_end(la, (struct uop){UOP_STOP, .variant = reason}, la->instruction.length);
}

/* Makes an address with a segment or of 32 bits into one that a micro-operation can hold. */
ROUTINE int simplify_address(struct lookahead *la)
{
	if (!la)
		return 0;
	struct decoding *decoding = &la->decoding;
	__u64 prefixes = la->instruction.prefixes;

	emit(la, addressing(la, UOP_ADDRESS, TEMPORARY_ADDRESS,
			    prefixes & PREFIX_ADDRESS_SIZE ? 4 : 8));
	decoding->base = TEMPORARY_ADDRESS;
	decoding->index = ZERO;
	decoding->scale = decoding->displacement = 0;
	if (prefixes & (PREFIX_FS | PREFIX_GS) && la->instruction.operation != OP_ADDRESS)
		decoding->index = prefixes & (PREFIX_GS | PREFIX_IGNORED | PREFIX_ADDRESS_SIZE)
					  ? NEVER_KNOWN
					  : THREAD_POINTER;
	return 0;
}

/* The register that holds an operand, once it has been brought to `temporary` if need be. */
INLINE __u64 fetch_operand(struct lookahead *la, __u64 place, __u64 size, __u64 temporary)
{
	if (place < PLACE_AH || place >= ZERO)
		return place;
	if (place == PLACE_MEMORY)
		emit(la, addressing(la, UOP_LOAD, temporary, size));
	else
		emit(la, (struct uop){UOP_QUIET_SHIFT, temporary, place - PLACE_AH, ZERO, SHIFT_SHR,
				      8, .immediate = 8});
	return temporary;
}

/* Whether a result replaces a whole register. Those of 8 and 16 bits leave the rest of it alone. */
INLINE bool is_whole_register(__u64 place, __u64 size)
{
	return place >= ZERO || (place < PLACE_AH && size >= 4);
}

INLINE void deliver_result(struct lookahead *la, __u64 place, __u64 size, __u64 result)
{
	if (place == PLACE_MEMORY)
		emit(la, addressing(la, UOP_STORE, result, size));
	else
		emit(la, (struct uop){UOP_MERGE, place % 16, place % 16, result,
				      place / PLACE_AH * 8, .size = size});
}

/*
 * Emits la->decoding.plan, whose `to`, `a` and `b` are places, with whatever it takes to bring in
 * and deliver those that are not whole registers. `b` has `source_size` bytes.
 */
INLINE void emit_plan(struct lookahead *la)
{
	struct uop *plan = &la->decoding.plan;
	__u64 size = la->instruction.size, source_size = la->decoding.source_size;

	if (plan->b == PLACE_IMMEDIATE) {
		plan->b = ZERO;
		plan->immediate = la->decoding.immediate;
	}
	if (FRESH(plan->code) == UOP_MOVE && !plan->variant) {
		if (plan->b == PLACE_MEMORY && is_whole_register(plan->to, size)) {
			emit(la, addressing(la, UOP_LOAD, plan->to, source_size));
			return;
		}
		if (plan->to == PLACE_MEMORY && plan->b < PLACE_AH) {
			emit(la, addressing(la, UOP_STORE, plan->b, size));
			return;
		}
	}
	plan->a = fetch_operand(la, FRESH(plan->a), FRESH(la->instruction.size), TEMPORARY_A);
	plan->b = fetch_operand(la, FRESH(plan->b), FRESH(la->decoding.source_size), TEMPORARY_B);

	struct uop *uop = emit(la, *plan);

	if (!is_whole_register(uop->to, FRESH(la->instruction.size))) {
		uop->to = TEMPORARY_RESULT;
		deliver_result(la, plan->to, la->instruction.size, TEMPORARY_RESULT);
	}
}

/* What is still to do for an instruction. */
enum translation {
	TRANSLATED,
	PLANNED,
	FOR_THE_MACHINE
};

INLINE enum translation plan(struct lookahead *la, enum uop_code code, __u64 variant, __u64 to,
			     __u64 a, __u64 b)
{
	la->decoding.plan = (struct uop){code, to, a, b, variant, .size = la->instruction.size};
	return PLANNED;
}

/* The destination is also the first operand, as it mostly is. */
INLINE enum translation plan_update(struct lookahead *la, enum uop_code code, __u64 variant,
				    __u64 b)
{
	return plan(la, code, variant, la->instruction.destination, la->instruction.destination, b);
}

INLINE enum translation refused(struct lookahead *la, enum stop_reason reason)
{
	emit_stop(la, reason);
	return TRANSLATED;
}

/* In the order of their opcodes: add, or, adc, sbb, and, sub, xor and cmp. */
TABLE struct arithmetic {
	__u8 code, subtracts, cancels, compares;
} arithmetics[8] = {
	{UOP_SUM, 0, 0, 0},
	{UOP_OR, 0, 0, 0},
	{UOP_SUM_WITH_CARRY, 0, 0, 0},
	{UOP_SUM_WITH_CARRY, 1, 1, 0},
	{UOP_AND, 0, 0, 0},
	{UOP_SUM, 1, 1, 0},
	{UOP_XOR, 0, 1, 0},
	{UOP_SUM, 1, 1, 1},
};

INLINE enum translation plan_arithmetic(struct lookahead *la)
{
	const struct instruction *instruction = &la->instruction;
	__u64 a = instruction->destination, b = instruction->source, opcode = instruction->opcode;
	const struct arithmetic *row =
		&AT(arithmetics, blend(-(opcode >> 7), instruction->modrm, opcode) >> 3);
	/* Subtracting a register from itself does not depend on its value. */
	__u64 cancels = -(__u64)row->cancels & ~smear(a ^ b);

	return plan(la, row->code, row->subtracts, blend(-(__u64)row->compares, DISCARDED, a),
		    blend(cancels, ZERO, a), blend(cancels, ZERO, b));
}

INLINE enum translation plan_test(struct lookahead *la)
{
	return plan(la, UOP_AND, 0, DISCARDED, la->instruction.destination, la->instruction.source);
}

/* test, not and neg, and the products and quotients that share their opcode. */
INLINE enum translation plan_unary_group(struct lookahead *la)
{
	__u64 extension = opcode_extension(&la->instruction), place = la->instruction.destination;

	if (extension <= 1)
		return plan_test(la);
	if (extension == 2)
		return plan_update(la, UOP_INVERT, 0, ZERO);
	if (extension == 3)
		return plan(la, UOP_SUM, 1, place, ZERO, place);
	la->instruction.operation = OP_WIDE_ARITHMETIC;
	return FOR_THE_MACHINE;
}

INLINE enum translation plan_shift(struct lookahead *la)
{
	struct instruction *instruction = &la->instruction;
	__u64 kind = opcode_extension(instruction);

	if (kind == 2 || kind == 3) {
		instruction->operation = OP_SHIFT_WITH_CARRY;
		return FOR_THE_MACHINE;
	}
	la->decoding.immediate += instruction->opcode >> 4 & 1;
	return plan_update(la, UOP_SHIFT, kind == 6 ? SHIFT_SHL : kind,
			   instruction->opcode >= 0xd2 ? RCX : PLACE_IMMEDIATE);
}

/* BMI2's shifts. The other instructions of its kind have a routine. */
INLINE enum translation plan_quiet_shift(struct lookahead *la)
{
	const struct instruction *instruction = &la->instruction;
	__u64 to = instruction->destination, from = instruction->source;

	switch (SELECTED(full_opcode(instruction), instruction->selector)) {
	case SELECTED(0x2f7, SELECT_66):
		return plan(la, UOP_QUIET_SHIFT, SHIFT_SHL, to, from, instruction->vvvv);
	case SELECTED(0x2f7, SELECT_F3):
		return plan(la, UOP_QUIET_SHIFT, SHIFT_SAR, to, from, instruction->vvvv);
	case SELECTED(0x2f7, SELECT_F2):
		return plan(la, UOP_QUIET_SHIFT, SHIFT_SHR, to, from, instruction->vvvv);
	case SELECTED(0x3f0, SELECT_F2):
		return plan(la, UOP_QUIET_SHIFT, SHIFT_ROR, to, from, PLACE_IMMEDIATE);
	default:
		return FOR_THE_MACHINE;
	}
}

INLINE enum translation plan_extension(struct lookahead *la)
{
	const struct instruction *instruction = &la->instruction;
	__u64 opcode = instruction->opcode, size = instruction->size;

	if (opcode == 0x98) /* cbw, cwde, cdqe */
		return plan(la, UOP_MOVE, spare_bits(size / 2), RAX, ZERO, RAX);
	if (opcode == 0x99) { /* cwd, cdq, cqo */
		la->decoding.immediate = size * 8 - 1;
		return plan(la, UOP_QUIET_SHIFT, SHIFT_SAR, RDX, RAX, PLACE_IMMEDIATE);
	}
	__u64 narrow = opcode == 0x63 ? 4 : 1 + (opcode & 1);

	la->decoding.source_size = narrow;
	plan(la, UOP_MOVE, 0, instruction->destination, ZERO, sized_rm_place(instruction, narrow));
	if (opcode == 0x63 || opcode & 8)
		la->decoding.plan.variant = spare_bits(narrow);
	else
		la->decoding.plan.size = narrow;
	return PLANNED;
}

INLINE enum translation plan_move(struct lookahead *la)
{
	const struct instruction *instruction = &la->instruction;

	if (rarely(instruction->opcode >= 0xc6 && opcode_extension(instruction))) /* xbegin */
		return refused(la, STOP_UNMODELLED);
	if (rarely(la->decoding.row.immediate == IMM_64)) { /* The address is the immediate. */
		if (instruction->prefixes & PREFIX_ADDRESS_SIZE)
			return refused(la, STOP_UNMODELLED);
		la->decoding.displacement = la->decoding.immediate;
	}
	return plan(la, UOP_MOVE, 0, instruction->destination, ZERO, instruction->source);
}

INLINE enum translation translate_address(struct lookahead *la)
{
	__u64 place = la->instruction.destination, size = la->instruction.size;

	emit(la, addressing(la, UOP_ADDRESS, size == 2 ? TEMPORARY_RESULT : place, size));
	return size == 2 ? plan(la, UOP_MOVE, 0, place, ZERO, TEMPORARY_RESULT) : TRANSLATED;
}

INLINE enum translation plan_nop(struct lookahead *la)
{
	const struct instruction *instruction = &la->instruction;

	/* rdssp writes its register if there is a shadow stack. */
	if (full_opcode(instruction) == 0x11e && instruction->modrm >> 3 == 0x19)
		emit(la, (struct uop){UOP_MOVE, instruction->rm, ZERO, NEVER_KNOWN, .size = 8});
	return TRANSLATED;
}

INLINE void emit_push(struct lookahead *la, __u64 number)
{
	emit(la, (struct uop){UOP_STORE, number, RSP, ZERO, .size = 8, .step = -8, .immediate = -8});
}

INLINE void emit_pop(struct lookahead *la, __u64 number)
{
	emit(la, (struct uop){UOP_LOAD, number, RSP, ZERO, .size = 8, .step = 8});
}

INLINE void emit_push_constant(struct lookahead *la, __u64 constant)
{
	emit(la, (struct uop){UOP_MOVE, TEMPORARY_A, ZERO, ZERO, .size = 8, .immediate = constant});
	emit_push(la, TEMPORARY_A);
}

INLINE void emit_jump(struct lookahead *la, enum branch_kind kind, __u64 number, __u64 target)
{
	emit_end(la, (struct uop){UOP_JUMP, .b = number, .variant = kind, .immediate = target},
		 la->instruction.length);
}

INLINE enum translation translate_push(struct lookahead *la)
{
	if (la->instruction.destination == PLACE_IMMEDIATE)
		emit_push_constant(la, la->decoding.immediate);
	else
		emit_push(la, fetch_operand(la, la->instruction.destination, 8, TEMPORARY_A));
	return TRANSLATED;
}

INLINE enum translation translate_pop(struct lookahead *la)
{
	const struct instruction *instruction = &la->instruction;

	if (instruction->opcode == 0xc9) { /* leave */
		emit(la, (struct uop){UOP_MOVE, RSP, ZERO, RBP, .size = 8});
		emit_pop(la, RBP);
	} else if (instruction->in_memory || opcode_extension(instruction)) {
		/* Compilers do not pop to memory, and XOP shares that opcode. */
		emit_stop(la, STOP_UNMODELLED);
	} else {
		emit_pop(la, instruction->destination);
	}
	return TRANSLATED;
}

INLINE enum translation translate_return(struct lookahead *la)
{
	emit_pop(la, TEMPORARY_A);
	if (rarely(la->decoding.immediate))
		emit(la, (struct uop){UOP_ADDRESS, RSP, RSP, ZERO, .size = 8,
				      .immediate = (__u16)la->decoding.immediate});
	emit_jump(la, BRANCH_RETURN, TEMPORARY_A, 0);
	return TRANSLATED;
}

/* inc and dec, and the indirect call, jump and push that share their opcode. */
INLINE enum translation translate_increment_group(struct lookahead *la)
{
	const struct instruction *instruction = &la->instruction;
	__u64 extension = opcode_extension(instruction);

	if (extension <= 1) {
		la->decoding.immediate = 1;
		return plan_update(la, UOP_SUM_KEEPING_CARRY, extension, PLACE_IMMEDIATE);
	}
	if (extension & 1 || instruction->size < 4 ||
	    (extension == 2 && instruction->destination == RSP))
		return refused(la, STOP_UNMODELLED);
	if (extension == 6)
		return translate_push(la);

	__u64 target = fetch_operand(la, instruction->destination, 8, TEMPORARY_B);

	if (extension == 2)
		emit_push_constant(la, following_address(la));
	emit_jump(la, extension == 2 ? BRANCH_INDIRECT_CALL : BRANCH_INDIRECT_JUMP, target, 0);
	return TRANSLATED;
}

INLINE enum stop_reason reason_of_trap(const struct lookahead *la)
{
	__u64 opcode = full_opcode(&la->instruction);

	if (opcode == BREAKPOINT)
		return STOP_BREAKPOINT;
	if (opcode == 0x105 || (__u8)la->decoding.immediate == LEGACY_SYSTEM_CALL)
		return STOP_SYSTEM_CALL;
	return STOP_FAULT;
}

/* The instructions on the stack and on the flow of control. */
INLINE enum translation translate_control(struct lookahead *la, __u64 operation)
{
	__u64 target = following_address(la) + la->decoding.immediate;

	/* Intel and AMD disagree on 16-bit branches, and nobody has a 16-bit stack. */
	if (rarely(la->instruction.size == 2))
		return refused(la, STOP_UNMODELLED);
	switch (operation) {
	case OP_PUSH:
		return translate_push(la);
	case OP_POP:
		return translate_pop(la);
	case OP_BRANCH:
		emit_end(la,
			 (struct uop){UOP_BRANCH, .b = ZERO, .variant = la->instruction.opcode % 16,
				      .immediate = target},
			 la->instruction.length);
		return TRANSLATED;
	case OP_JUMP:
		emit_jump(la, BRANCH_JUMP, ZERO, target);
		return TRANSLATED;
	case OP_CALL:
		emit_push_constant(la, following_address(la));
		emit_jump(la, BRANCH_CALL, ZERO, target);
		return TRANSLATED;
	default:
		return translate_return(la);
	}
}

ROUTINE int translate_rarer(struct lookahead *la)
{
	if (!la)
		return TRANSLATED;
	const struct instruction *instruction = &la->instruction;
	__u64 to = instruction->destination, condition = instruction->opcode % 16;

	switch (instruction->operation) {
	case OP_UNMODELLED:
		return refused(la, STOP_UNMODELLED);
	case OP_TRAP:
		return refused(la, reason_of_trap(la));
	case OP_NOP:
		return plan_nop(la);
	case OP_UNARY_GROUP:
		return plan_unary_group(la);
	case OP_INCREMENT_GROUP:
		return translate_increment_group(la);
	case OP_MULTIPLY:
		return plan(la, UOP_MULTIPLY, 0, to, instruction->source,
			    instruction->map == MAP_BASE ? PLACE_IMMEDIATE : to);
	case OP_SHIFT:
		return plan_shift(la);
	case OP_BIT_MANIPULATION:
		return plan_quiet_shift(la);
	case OP_EXTEND:
		return plan_extension(la);
	case OP_CONDITIONAL:
		if (instruction->opcode >= 0x90)
			return plan(la, UOP_TEST_CONDITION, condition, to, ZERO, ZERO);
		return plan_update(la, UOP_SELECT, condition, instruction->source);
	case OP_EXCHANGE:
		if (instruction->opcode != 0x90)
			return FOR_THE_MACHINE;
		if (to == RAX) /* nop, pause */
			return TRANSLATED;
		return instruction->selector == SELECT_F3 ? refused(la, STOP_UNMODELLED)
							  : FOR_THE_MACHINE;
	case OP_VECTOR:
		return translate_vector_move(la) ? TRANSLATED : FOR_THE_MACHINE;
	default:
		return FOR_THE_MACHINE;
	}
}

INLINE enum translation translate_operation(struct lookahead *la)
{
	__u64 operation = FRESH(la->instruction.operation);

	if (operation == OP_MOVE)
		return plan_move(la);
	if (opaque(operation) - OP_PUSH <= OP_RETURN - OP_PUSH)
		return translate_control(la, operation);
	if (opaque(operation) == OP_ARITHMETIC)
		return plan_arithmetic(la);
	if (opaque(operation) == OP_TEST)
		return plan_test(la);
	if (operation == OP_ADDRESS)
		return translate_address(la);
	return translate_rarer(la);
}

/* What a probe hides differs from process to process, and is learned as time passes. */
ROUTINE int uncover_breakpoint(struct lookahead *la)
{
	if (!la)
		return 0;
	int hidden = LOOKAHEAD_HIDDEN_BYTE(la, la->ip + la->draft.offset);

	la->draft.is_reusable = false;
	if (hidden >= 0)
		AT(la->draft.code, la->draft.offset) = hidden;
	return 0;
}

/* Adds the instruction at la->draft.offset to the draft, and returns its length. */
ROUTINE __u64 translate_instruction(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	if (rarely((__u8)code_at(la, 0) == BREAKPOINT))
		uncover_breakpoint(la);
	decode_instruction(la);
	if (rarely(FRESH(instruction->operation) == OP_VECTOR))
		find_vector_form(la);
	if (rarely(FRESH(instruction->prefixes) & (PREFIX_FS | PREFIX_GS | PREFIX_ADDRESS_SIZE)))
		simplify_address(la);
	la->decoding.source_size = FRESH(instruction->size);
	la->decoding.rest = rarely(la->decoding.refusal) ? refused(la, la->decoding.refusal)
							 : translate_operation(la);
	if (FRESH(la->decoding.rest) == PLANNED)
		emit_plan(la);
	else if (rarely(la->decoding.rest == FOR_THE_MACHINE))
		leave_to_machine(la);
	return instruction->length;
}
