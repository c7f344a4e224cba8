/* Turns instructions into micro-operations, as their rows of opcodes.h say. */
#pragma once

#include "vector_decode.h"

#define LEGACY_SYSTEM_CALL 0x80
#define BREAKPOINT 0xcc
#define ENDBR64 0xfa1e0ff3

/* `cmp 0x10(%r14), %rsp`, with which a function of Go 1.17 or later checks its stack. */
#define GO_STACK_CHECK 0x10663b49
#define GO_ZERO_VECTOR 15

INLINE void emit_main(struct lookahead *la, const struct parts *parts, __u64 rm, __u64 kept)
{
	const struct opcode *row = parts->row;
	__u64 pattern = row->pattern + parts->reg * row->reg_fields + rm * row->rm_fields;
	__u64 sizes = *(const unaligned_u32 *)parts->sizes;

	emit_head(la, kept, pattern + (sizes << UOP_BIT(variant)), parts->immediate);
}

INLINE __u64 rm_head(const struct parts *parts)
{
	return parts->address +
	       ((__u64) * (const unaligned_u16 *)&parts->sizes->rm << UOP_BIT(size));
}

INLINE void emit_row_access(struct lookahead *la, const struct parts *parts)
{
	const struct opcode *row = parts->row;

	emit_head(la, row->access_slot,
		  rm_head(parts) + row->access + parts->reg * row->access_fields,
		  parts->displacement);
}

/*
 * Changes the last micro-operation so that its result replaces only `size` bytes of register `to`,
 * from bit `shift` on.
 */
INLINE void emit_merge(struct lookahead *la, __u64 to, __u64 size, __u64 shift)
{
	last_uop(la)->to = TEMPORARY_A;
	emit(la, (struct uop){UOP_MERGE, to, to, TEMPORARY_A, shift, .size = size});
}

INLINE void emit_store(struct lookahead *la, __u64 head, __u64 displacement)
{
	emit_head(la, SLOT_SIZE, head | UOP_STORE | TEMPORARY_A << UOP_BIT(to), displacement);
}

/* Brings AH, CH, DH or BH to the low byte of a temporary register. */
INLINE __u64 uncover_high_byte(struct lookahead *la, __u64 number, __u64 temporary)
{
	emit(la, (struct uop){UOP_QUIET_SHIFT, temporary, number - 4, ZERO, SHIFT_SHR, 8,
			      .immediate = 8});
	return temporary;
}

/* Emits an instruction that its row describes completely, whatever its prefixes. */
ROUTINE int emit_row(struct lookahead *la)
{
	if (!la)
		return 0;
	struct parts parts = load_parts(la);
	__u64 high = parts.row->high_bytes & parts.prefix->high_bytes;

	if (high & MODRM_REG_IS_HIGH && parts.reg & 4)
		la->decoding.reg = uncover_high_byte(la, parts.reg, TEMPORARY_B);
	if (high & MODRM_RM_IS_HIGH && parts.rm & 4 && !parts.in_memory)
		la->decoding.rm = uncover_high_byte(la, parts.rm, TEMPORARY_A);
	parts = load_parts(la);
	if (parts.in_memory) {
		emit_row_access(la, &parts);
		emit_main(la, &parts, TEMPORARY_A, parts.row->main_slot_in_memory);
		if (parts.row->has_store)
			emit_store(la, rm_head(&parts), parts.displacement);
		if (parts.row->writes_rm)
			return 0;
	} else {
		emit_main(la, &parts, parts.rm, parts.row->main_slot);
	}

	__u64 size = parts.sizes->merged, to = last_uop(la)->to, shift = 0;

	if (to == TEMPORARY_A || to == TEMPORARY_B) {
		to = (to == TEMPORARY_A ? la->instruction.rm : la->instruction.reg) - 4;
		shift = 8;
	}
	if (size)
		emit_merge(la, to, size, shift);
	return 0;
}

/* Has the machine's own routine run the instruction. */
INLINE int leave_to_machine(struct lookahead *la)
{
	struct uop *uop = emit_access(la, UOP_MACHINE, DISCARDED, 8);

	*(struct instruction *)(uop + 1) = la->instruction;
	la->builder.slot += sizeof(struct instruction);
	la->builder.is_ended = true;
	return 0;
}

INLINE int emit_stop(struct lookahead *la, enum stop_reason reason)
{
	emit(la, (struct uop){UOP_STOP, DISCARDED, ZERO, ZERO, .variant = reason});
	la->builder.is_ended = true;
	return 0;
}

/*
 * A micro-operation cannot express a 32-bit address, or one in the thread's segment, so this
 * computes it into a temporary register first.
 */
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

INLINE int emit_return_and_drop(struct lookahead *la)
{
	emit(la, (struct uop){UOP_RETURN, DISCARDED, RSP, RSP, BRANCH_RETURN, 8,
			      .immediate = (__u16)la->instruction.immediate});
	la->builder.is_ended = true;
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
		emit_row(la);
		la->builder.is_ended = row_at(la->decoding.row)->ends_block;
		/* BMI2's shifts take their count from vvvv. */
		if (la->decoding.row - ROW_SHLX <= (__u64)ROW_SHRX - ROW_SHLX)
			last_uop(la)->b = la->instruction.vvvv;
		return 0;
	}
	if (operation == OP_TRAP)
		return emit_stop(la, reason_of_trap(&la->instruction));
	if (operation == OP_RETURN_AND_DROP)
		return emit_return_and_drop(la);
	if (does_nothing(&la->instruction) || (operation == OP_VECTOR && translate_vector_move(la)))
		return 0;
	return leave_to_machine(la);
}

/* Puts back the byte that a probe's int3 hides, if the hook knows it yet. */
ROUTINE int uncover_breakpoint(struct lookahead *la)
{
	if (!la)
		return 0;
	int hidden = LOOKAHEAD_HIDDEN_BYTE(la, la->ip + la->builder.offset);

	if (hidden >= 0) {
		detach_code(la);
		*(__u8 *)pool_word(&la->memory, instruction_position(la)) = hidden;
	}
	return 0;
}

/* Adds the instruction at la->builder.offset to the block, and returns the offset of its end. */
ROUTINE __u64 translate_any_instruction(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	la->builder.is_ended = false;
	if (rarely((__u8)code_at(la, 0) == BREAKPOINT))
		uncover_breakpoint(la);
	/* Many distributions begin every function with endbr64, which does nothing here. */
	if ((__u32)code_at(la, 0) == ENDBR64)
		return la->builder.offset + sizeof(__u32);
	/* Go's ABI has this register zero in every function, and its code clears memory with it. */
	if ((__u32)code_at(la, 0) == GO_STACK_CHECK)
		emit(la, (struct uop){UOP_VECTOR_MOVE, .to = GO_ZERO_VECTOR})->replaced = 16;
	decode_instruction(la);
	if (FRESH(instruction->operation) == OP_VECTOR)
		find_vector_form(la);
	if (rarely(FRESH(instruction->prefixes) & (PREFIX_FS | PREFIX_GS | PREFIX_ADDRESS_SIZE)) &&
	    instruction->in_memory)
		simplify_address(la);
	emit_instruction(la);
	return la->builder.offset + instruction->length;
}

INLINE void emit_plain_merge(struct lookahead *la, const struct parts *parts)
{
	if (rarely(parts->sizes->merged))
		emit_merge(la, last_uop(la)->to, parts->sizes->merged, 0);
}

/* `bytes` begin with ModRM. */
INLINE void translate_plain_in_memory(struct lookahead *la, struct parts *parts, __u64 bytes)
{
	const struct opcode *row = parts->row;

	decode_address(la, parts, bytes);
	parts->reg = reg_in(parts, bytes);
	emit_row_access(la, parts);
	if (row->main_slot_in_memory) {
		decode_immediate(la, parts);
		emit_main(la, parts, TEMPORARY_A, SLOT_SIZE);
		if (row->has_store)
			emit_store(la, rm_head(parts), parts->displacement);
	}
	if (rarely(parts->sizes->merged) && !row->writes_rm)
		emit_plain_merge(la, parts);
}

INLINE void translate_plain_in_register(struct lookahead *la, struct parts *parts, __u64 bytes)
{
	parts->reg = reg_in(parts, bytes);
	parts->rm = rm_in(parts, bytes);
	decode_immediate(la, parts);
	emit_main(la, parts, parts->rm, parts->row->main_slot);
	emit_plain_merge(la, parts);
}

/*
 * Does what translate_any_instruction() does, but with hardly a branch if the instruction is plain.
 * Nearly all are: they have at most one prefix, need nothing but their row, and do not use AH to
 * BH.
 */
INLINE __u64 translate_instruction(struct lookahead *la)
{
	struct parts parts = {.end = instruction_position(la)};
	__u64 bytes = code_at(la, 0);

	parts.prefix = prefix_of(bytes);

	__u64 bits = parts.prefix->bits, opcode = bytes >> bits;
	const struct lead *lead = lead_of(opcode);
	__u64 row = opaque(row_after(lead, opcode));

	if (rarely(row >= ROW_COUNT || (__u32)bytes == GO_STACK_CHECK))
		return translate_any_instruction(la);
	parts.row = pinned(&opcodes[row]);
	parts.sizes = pinned((const __u8 *)parts.row->sizes + (parts.prefix->width & 0x18));
	bits += lead->escape_bits + parts.row->modrm_bits;
	bytes >>= bits;
	parts.end += bits / 8 + 1;
	la->builder.is_ended = parts.row->ends_block;

	__u64 high = bytes & parts.row->high_bytes & parts.prefix->high_bytes;

	if (rarely(!parts.sizes->is_plain))
		return translate_any_instruction(la);
	if (is_in_memory(&parts, bytes)) {
		if (rarely(high & MODRM_REG_IS_HIGH))
			return translate_any_instruction(la);
		translate_plain_in_memory(la, &parts, bytes);
	} else {
		if (rarely(high))
			return translate_any_instruction(la);
		translate_plain_in_register(la, &parts, bytes);
	}
	return parts.end - la->builder.position;
}
