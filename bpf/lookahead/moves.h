/* Moves, conversions, the stack, and the atomic exchanges. */
#pragma once

#include "arithmetic.h"

ROUTINE int run_move(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	if (instruction->opcode == 0x8d) /* lea */
		return write_destination(la, instruction->address);
	if (instruction->opcode >= 0xc6 && opcode_extension(instruction)) /* xbegin, xabort */
		return stop_trace(la, STOP_UNMODELLED);
	return write_destination(la, read_source(la));
}

ROUTINE int run_extend(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 opcode = instruction->opcode, size = instruction->size;

	if (opcode == 0x98) { /* cbw, cwde, cdqe */
		write_operand(la, RAX, size, sign_extended(whole_register(la, RAX), size / 2));
		return 0;
	}
	if (opcode == 0x99) { /* cwd, cdq, cqo */
		struct value sign = bit_of(whole_register(la, RAX), size * 8 - 1);

		write_operand(la, RDX, size, computed(-sign.bits, sign.unknown));
		return 0;
	}
	__u64 narrow = opcode == 0x63 ? 4 : 1 + (opcode & 1);
	struct value value = read_operand(la, sized_rm_place(instruction, narrow), narrow);

	return write_destination(la, opcode == 0x63 || opcode & 8 ? sign_extended(value, narrow)
								  : value);
}

/* If the condition is unknown, so is every bit in which the candidates may differ. */
INLINE struct value choose(struct value condition, struct value chosen, struct value other)
{
	__u64 differing = (chosen.bits ^ other.bits) | chosen.unknown | other.unknown;

	return (struct value){blend(-condition.bits, chosen.bits, other.bits),
			      blend(-condition.bits, chosen.unknown, other.unknown) |
				      (differing & -condition.unknown)};
}

/* cmovcc and setcc. */
ROUTINE int run_conditional(struct lookahead *la)
{
	if (!la)
		return 0;
	la->result = test_condition(la, la->instruction.opcode);
	if (la->instruction.opcode >= 0x90)
		return write_destination(la, la->result);
	struct value source = read_source(la);

	return write_destination(
		la, choose(la->result, source, whole_register(la, la->instruction.destination)));
}

ROUTINE int run_push(struct lookahead *la, __u64 place)
{
	if (!la)
		return 0;
	push_value(la, read_operand(la, place, 8));
	return 0;
}

ROUTINE int run_stack(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	struct value address = instruction->address;
	__u64 opcode = instruction->opcode;

	if (instruction->size == 2)
		return stop_trace(la, STOP_UNMODELLED);
	if (opcode < 0x58)
		return run_push(la, instruction->destination);
	if (opcode == 0x68 || opcode == 0x6a)
		return run_push(la, PLACE_IMMEDIATE);
	if (opcode == 0xc9) { /* leave */
		set_whole_register(la, RSP, whole_register(la, RBP));
		instruction->destination = RBP;
	}
	/* XOP shares the opcode of `pop r/m`, whose address would see the stack pointer moved. */
	if (opcode == 0x8f && (opcode_extension(instruction) || (instruction->modrm & 7) == RSP))
		return stop_trace(la, STOP_UNMODELLED);

	struct value value = pop_value(la);

	instruction->address = address;
	write_operand(la, instruction->destination, 8, value);
	return 0;
}

INLINE int run_compare_exchange(struct lookahead *la, struct value old)
{
	struct instruction *instruction = &la->instruction;

	alu(la, ALU_CMP, truncated(whole_register(la, RAX), instruction->size), old);

	struct value equal = read_flag(la, FLAG_ZERO);

	if (equal.unknown)
		return stop_trace(la, STOP_UNKNOWN_CONDITION);
	if (equal.bits)
		return write_destination(la, read_source(la));
	/* CPUs differ on whether failure clears the upper half of a register. */
	if (!instruction->in_memory)
		return stop_trace(la, STOP_UNMODELLED);
	write_operand(la, RAX, instruction->size, old);
	return 0;
}

/* xchg, xadd and cmpxchg. */
ROUTINE int run_exchange(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	if (instruction->opcode == 0x90 &&
	    (instruction->destination == RAX || instruction->selector == SELECT_F3))
		return instruction->destination == RAX ? 0 : stop_trace(la, STOP_UNMODELLED);

	struct value old = read_destination(la);

	if (instruction->opcode == 0xb0 || instruction->opcode == 0xb1)
		return run_compare_exchange(la, old);
	la->result = read_source(la);
	if (instruction->map == MAP_0F)
		alu(la, ALU_ADD, old, la->result);
	write_operand(la, instruction->source, instruction->size, old);
	return write_destination(la, la->result);
}

/* cmpxchg8b and cmpxchg16b. */
ROUTINE int run_wide_exchange(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 size = instruction->rex & REX_W ? 8 : 4;

	la->left = read_operand(la, PLACE_MEMORY, size);
	instruction->address.bits += size;
	la->right = read_operand(la, PLACE_MEMORY, size);

	struct value equal =
		is_zero(truncated(value_or(value_xor(la->left, whole_register(la, RAX)),
					   value_xor(la->right, whole_register(la, RDX))),
				  size));

	if (equal.unknown)
		return stop_trace(la, STOP_UNKNOWN_CONDITION);
	set_flag(la, FLAG_ZERO, equal);
	if (equal.bits) {
		write_operand(la, PLACE_MEMORY, size, whole_register(la, RCX));
		instruction->address.bits -= size;
		write_operand(la, PLACE_MEMORY, size, whole_register(la, RBX));
	} else {
		write_operand(la, RAX, size, la->left);
		write_operand(la, RDX, size, la->right);
	}
	return 0;
}
