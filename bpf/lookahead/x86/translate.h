/* Turns instructions into micro-operations, as their rows of opcodes.h say. */
#pragma once

#include "vector_decode.h"

#define LEGACY_SYSTEM_CALL 0x80
#define BREAKPOINT 0xcc

/* `cmp 0x10(%r14), %rsp`, with which a function of Go 1.17 or later checks its stack. */
#define GO_STACK_CHECK 0x10663b49
#define GO_ZERO_VECTOR 15

INLINE void emit_main(struct lookahead *la, const struct parts *parts, __u64 rm)
{
	const struct opcode *row = parts->row;
	__u64 immediate = parts->immediate;

	if (rarely(row->prelude)) {
		emit_if(la, true, row->prelude | sized_head(8), 0);
		/* `call *%rsp` goes to where the stack was before the push. */
		immediate += (is_equal(rm, RSP) & row->has_modrm) * 8;
	}

	__u64 pattern = row->pattern + parts->reg * row->reg_lanes + rm * row->rm_lanes;
	__u64 sizes = *(const unaligned_u32 *)parts->sizes & 0xffffff;

	emit_if(la, row->has_main, pattern | sizes << UOP_BIT(variant), immediate);
}

INLINE void emit_row(struct lookahead *la, const struct parts *parts)
{
	const struct opcode *row = parts->row;

	if (!parts->in_memory) {
		emit_main(la, parts, parts->rm);
		return;
	}
	__u64 to = blend(-(__u64)row->access_is_all, parts->reg, TEMPORARY_A);

	emit_if(la, row->has_access, memory_head(parts, row->access, to, parts->sizes->rm),
		parts->displacement);
	if (row->access_is_all)
		return;
	emit_main(la, parts, TEMPORARY_A);
	if (rarely(row->has_store))
		emit_if(la, true, memory_head(parts, UOP_STORE, TEMPORARY_A, parts->sizes->rm),
			parts->displacement);
}

INLINE struct uop *last_uop(struct lookahead *la)
{
	return uop_at(la, FRESH(la->draft.slot) - 1);
}

/* Brings AH, CH, DH or BH to the low byte of a temporary register. */
INLINE __u64 uncover_high_byte(struct lookahead *la, __u64 number, __u64 temporary)
{
	emit(la, (struct uop){UOP_QUIET_SHIFT, temporary, number - 4, ZERO, SHIFT_SHR, 8,
			      .immediate = 8});
	return temporary;
}

/* emit_row() for operands of any size. A result of 8 or 16 bits spares the rest of its register. */
ROUTINE int emit_any_row(struct lookahead *la)
{
	if (!la)
		return 0;
	struct parts parts = load_parts(la);
	__u64 high = la->instruction.rex ? 0 : parts.row->obstacles, size = parts.sizes->operand;

	if (high & IF_REG_IS_HIGH && parts.reg & 4)
		la->decoding.reg = uncover_high_byte(la, parts.reg, TEMPORARY_B);
	if (high & IF_RM_IS_HIGH && parts.rm & 4 && !parts.in_memory)
		la->decoding.rm = uncover_high_byte(la, parts.rm, TEMPORARY_A);

	__u64 first = FRESH(la->draft.slot);

	parts = load_parts(la);
	emit_row(la, &parts);

	struct uop *last = last_uop(la);
	__u64 to = last->to, shift = 0;

	if (size >= 4 || la->draft.slot == first || last->code == UOP_STORE || to == DISCARDED)
		return 0;
	if (to == TEMPORARY_A || to == TEMPORARY_B) {
		to = (to == TEMPORARY_A ? la->instruction.rm : la->instruction.reg) - 4;
		shift = 8;
	}
	last->to = TEMPORARY_A;
	emit(la, (struct uop){UOP_MERGE, to, to, TEMPORARY_A, shift, .size = size});
	return 0;
}

/* Has the machine's own routine run the instruction. */
INLINE int leave_to_machine(struct lookahead *la)
{
	struct uop *uop = emit_access(la, UOP_MACHINE, DISCARDED, 8);

	*(struct instruction *)(uop + 1) = la->instruction;
	la->draft.slot += sizeof(struct instruction) / sizeof(struct uop);
	la->draft.is_ended = true;
	return 0;
}

INLINE int emit_stop(struct lookahead *la, enum stop_reason reason)
{
	emit(la, (struct uop){UOP_STOP, DISCARDED, ZERO, ZERO, .variant = reason});
	la->draft.is_ended = true;
	return 0;
}

/* Makes an address of 32 bits, or in the thread's segment, one that a micro-operation can hold. */
INLINE void simplify_address(struct lookahead *la)
{
	__u64 prefixes = la->instruction.prefixes, index = ZERO;

	if (prefixes & (PREFIX_FS | PREFIX_GS) && full_opcode(&la->instruction) != 0x8d) {
		if (prefixes & (PREFIX_GS | PREFIX_IGNORED | PREFIX_ADDRESS_SIZE))
			refuse(la, STOP_UNMODELLED);
		index = THREAD_POINTER;
	}
	emit_access(la, UOP_ADDRESS, TEMPORARY_ADDRESS, prefixes & PREFIX_ADDRESS_SIZE ? 4 : 8);
	la->decoding.address = address_head(TEMPORARY_ADDRESS, index, 0);
	la->decoding.displacement = 0;
}

INLINE enum stop_reason reason_of_trap(const struct instruction *instruction)
{
	if (full_opcode(instruction) == BREAKPOINT)
		return STOP_BREAKPOINT;
	if (full_opcode(instruction) == 0x105 || (__u8)instruction->immediate == LEGACY_SYSTEM_CALL)
		return STOP_SYSTEM_CALL;
	return STOP_FAULT;
}

/* Of an immediate, or of r/m. */
INLINE int emit_push(struct lookahead *la)
{
	__u64 number = la->instruction.opcode == 0xff ? la->instruction.rm : ZERO;

	if (la->instruction.in_memory)
		emit_access(la, UOP_LOAD, TEMPORARY_A, 8);
	else
		emit(la, (struct uop){UOP_MOVE, TEMPORARY_A, ZERO, number, .size = 8,
				      .immediate = la->decoding.immediate});
	emit(la, (struct uop){UOP_PUSH, TEMPORARY_A, RSP, ZERO, .size = 8});
	return 0;
}

INLINE int emit_return_and_drop(struct lookahead *la)
{
	emit(la, (struct uop){UOP_POP, TEMPORARY_B, RSP, ZERO, .size = 8});
	emit(la, (struct uop){UOP_ADDRESS, RSP, RSP, ZERO, .size = 8,
			      .immediate = (__u16)la->instruction.immediate});
	emit(la, (struct uop){UOP_JUMP, DISCARDED, ZERO, TEMPORARY_B, .variant = BRANCH_RETURN});
	la->draft.is_ended = true;
	return 0;
}

/* nop, pause and endbr64, which share their opcodes with instructions that do something. */
INLINE bool does_nothing(const struct instruction *instruction)
{
	if (full_opcode(instruction) == 0x90)
		return instruction->rm == RAX;
	return full_opcode(instruction) == 0x11e && instruction->modrm >> 3 != 0x19;
}

INLINE int emit_instruction(struct lookahead *la)
{
	__u64 operation = FRESH(la->instruction.operation);

	if (la->decoding.refusal)
		return emit_stop(la, la->decoding.refusal);
	if (operation == OP_NONE) {
		emit_any_row(la);
		la->draft.is_ended = ends_block(row_at(la->decoding.row));
		/* BMI2's shifts take their count from vvvv. */
		if (la->decoding.row - ROW_SHLX <= (__u64)ROW_SHRX - ROW_SHLX)
			last_uop(la)->b = la->instruction.vvvv;
		return 0;
	}
	if (operation == OP_TRAP)
		return emit_stop(la, reason_of_trap(&la->instruction));
	if (operation == OP_PUSH)
		return emit_push(la);
	if (operation == OP_RETURN_AND_DROP)
		return emit_return_and_drop(la);
	if (does_nothing(&la->instruction) || (operation == OP_VECTOR && translate_vector_move(la)))
		return 0;
	return leave_to_machine(la);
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
ROUTINE __u64 translate_any_instruction(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	if (rarely((__u8)code_at(la, 0) == BREAKPOINT))
		uncover_breakpoint(la);
	/* Go's ABI has this register zero in every function, and its code clears memory with it. */
	if ((__u32)code_at(la, 0) == GO_STACK_CHECK)
		emit(la, (struct uop){UOP_VECTOR_MOVE, .to = GO_ZERO_VECTOR})->spare = 16;
	la->draft.is_ended = false;
	decode_instruction(la);
	if (FRESH(instruction->operation) == OP_VECTOR)
		find_vector_form(la);
	if (rarely(FRESH(instruction->prefixes) & (PREFIX_FS | PREFIX_GS | PREFIX_ADDRESS_SIZE)) &&
	    instruction->in_memory)
		simplify_address(la);
	emit_instruction(la);
	return instruction->length;
}

INLINE __u64 finish_plain_instruction(struct lookahead *la, struct parts *parts, __u64 bytes,
				      bool in_memory)
{
	parts->in_memory = in_memory;
	if (rarely(parts->row->obstacles & situation(parts)))
		return 0;
	decode_numbers(la, parts, bytes);
	emit_row(la, parts);
	return parts->length;
}

/*
 * The same with hardly a branch, or 0 unless the instruction is plain. Nearly all are: they have no
 * prefix but REX, and need nothing but their row.
 */
INLINE __u64 translate_plain_instruction(struct lookahead *la)
{
	__u64 bytes = code_at(la, 0), has_rex = is_equal(bytes & 0xf0, REX_PRESENT);
	__u64 is_go_check = is_equal((__u32)bytes, GO_STACK_CHECK);
	struct parts parts = {.rex = bytes & 0xff & -has_rex};

	bytes >>= has_rex * 8;

	__u64 escaped = is_equal(bytes & 0xff, 0x0f);

	bytes >>= escaped * 8;
	parts.length = has_rex + escaped + 1;
	parts.row = row_at(row_in_group(OPCODE(escaped, bytes & 0xff), bytes >> 8));
	parts.sizes = pinned(&parts.row->sizes[parts.rex / REX_W & 1]);
	if (rarely(opaque((parts.row->is_plain ^ 1) | is_go_check)))
		return 0;
	la->draft.is_ended = ends_block(parts.row);
	bytes = decode_registers(&parts, bytes);
	/* Each way is compiled by itself, so that this is the only branch on it. */
	if (is_in_memory(&parts, bytes))
		return finish_plain_instruction(la, &parts, bytes, true);
	return finish_plain_instruction(la, &parts, bytes, false);
}
