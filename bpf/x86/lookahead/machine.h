/*
 * x86-64, as the core sees a machine: translate_instruction(), machine_begin() and machine_run().
 * The last runs the instructions that no other machine has, or that programs seldom use.
 */
#pragma once

#include "bits.h"
#include "strings.h"
#include "system.h"
#include "translate.h"
#include "vector.h"

#ifndef __bpf__
#include "../kernel_types.h"
#endif

/* The code segment of 32-bit code. */
#define COMPATIBILITY_SEGMENT 0x23

ROUTINE int reset_machine(struct lookahead *la, __u64 rflags, __u64 code_segment)
{
	if (!la)
		return 0;
	set_low_rflags(la, known(rflags));
	set_flag(la, FLAG_OVERFLOW, bit_of(known(rflags), RFLAGS_OVERFLOW));
	prefetch(plain_prefixes, sizeof(plain_prefixes));
	prefetch(leads, sizeof(leads));
	prefetch(address_modes, sizeof(address_modes));
	prefetch(scaled_indexes, sizeof(scaled_indexes));
	prefetch(opcodes, OPCODE(MAP_0F, 0xc0) * sizeof(*opcodes));
	prefetch(&opcodes[ROW_80], (ROW_COUNT - ROW_80) * sizeof(*opcodes));
	la->backward = rflags >> RFLAGS_DIRECTION & 1;
	for (int i = 0; i < 8; i++)
		la->masks[i].unknown = ALL_BITS;

	/* The thread is being single-stepped, perhaps through a probe's copy of an instruction. */
	if (rflags >> RFLAGS_TRAP & 1)
		stop_trace(la, STOP_BREAKPOINT);
	if ((__u16)code_segment == COMPATIBILITY_SEGMENT)
		stop_trace(la, STOP_UNMODELLED);
	return 0;
}

/* Reads field by field, at constant offsets, since `regs` may be a program's context. */
INLINE void machine_begin(struct lookahead *la, const volatile struct pt_regs *regs)
{
	struct value *to = la->registers;

	to[0].bits = regs->ax, to[1].bits = regs->cx, to[2].bits = regs->dx, to[3].bits = regs->bx;
	to[4].bits = regs->sp, to[5].bits = regs->bp, to[6].bits = regs->si, to[7].bits = regs->di;
	to[8].bits = regs->r8, to[9].bits = regs->r9, to[10].bits = regs->r10;
	to[11].bits = regs->r11, to[12].bits = regs->r12, to[13].bits = regs->r13;
	to[14].bits = regs->r14, to[15].bits = regs->r15;
	la->ip = regs->ip;
	reset_machine(la, regs->flags, regs->cs);
}

/* loop and jrcxz. */
ROUTINE int run_counted_branch(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 loops = la->instruction.opcode == 0xe2;

	if (la->instruction.size == 2 || la->instruction.prefixes & PREFIX_ADDRESS_SIZE)
		return stop_trace(la, STOP_UNMODELLED);
	advance_register(la, RCX, -loops);

	struct value zero = is_zero(la->registers[RCX]);

	if (zero.unknown)
		return stop_trace(la, STOP_UNKNOWN_CONDITION);
	if (zero.bits != loops) {
		record_branch(la, instruction_address(la), la->next_ip + la->instruction.immediate,
			      BRANCH_CONDITIONAL);
		la->next_ip = la->run_start;
	}
	return 0;
}

/* Runs the instruction after a UOP_MACHINE, on la->address. It may change la->next_ip. */
INLINE int machine_run(struct lookahead *la, const struct uop *following)
{
	la->instruction = *(const struct instruction *)following;
	switch (la->instruction.operation) {
	case OP_WIDE_ARITHMETIC:
		return run_wide_arithmetic(la);
	case OP_ADD_WITH_FLAG:
		return run_add_with_flag(la);
	case OP_DOUBLE_SHIFT:
		return run_double_shift(la);
	case OP_SHIFT_WITH_CARRY:
		return run_shift_with_carry(la);
	case OP_BIT_TEST:
		return run_bit_test(la);
	case OP_BIT_COUNT:
		return run_bit_count(la);
	case OP_BIT_MANIPULATION:
		return run_bit_manipulation(la);
	case OP_BYTE_ORDER:
		return run_byte_order(la);
	case OP_EXCHANGE:
		return run_exchange(la);
	case OP_WIDE_EXCHANGE:
		return run_wide_exchange_group(la);
	case OP_STRING:
		return run_string(la);
	case OP_COUNTED_BRANCH:
		return run_counted_branch(la);
	case OP_FLAGS:
		return run_flags(la);
	case OP_SYSTEM:
		return run_system(la);
	case OP_X87:
		return run_x87(la);
	default:
		return run_vector(la);
	}
}
