/*
 * arm64, as the core sees a machine: translate_instruction(), machine_begin() and machine_run().
 * The last runs the instructions that the core has no micro-operations for.
 */
#pragma once

#include "atomics.h"
#include "floats.h"
#include "integers.h"
#include "neon.h"
#include "structures.h"
#include "system.h"
#include "translate.h"

#ifndef __bpf__
#include "../kernel_types.h"
#endif

#define PSTATE_32_BIT (1 << 4)
#define PSTATE_SINGLE_STEP (1 << 21)

/* It holds until lookahead_read_thread() has found the size of the address space. */
#define HIGHEST_USUAL_ADDRESS ((1ULL << 48) - 1)

ROUTINE int reset_machine(struct lookahead *la, __u64 pstate)
{
	if (!la)
		return 0;
	write_nzcv(la, known(pstate >> NZCV_SHIFT));
	la->registers[EXCLUSIVE_ADDRESS] = known(0);
	la->clock_frequency = la->zero_block_id = unknown_value();
	la->vector_length = 0;
	la->signature_mask = signature_mask_above(HIGHEST_USUAL_ADDRESS);
	for (int i = 0; i < PREDICATE_COUNT; i++)
		la->predicates[i].unknown = ALL_BITS;

	/* The thread is being single-stepped, perhaps through a probe's copy of an instruction. */
	if (pstate & PSTATE_SINGLE_STEP)
		stop_trace(la, STOP_BREAKPOINT);
	if (pstate & PSTATE_32_BIT)
		stop_trace(la, STOP_UNMODELLED);
	return 0;
}

/* Reads field by field, at constant offsets, since `regs` may be a program's context. */
INLINE void machine_begin(struct lookahead *la, const volatile struct pt_regs *regs)
{
	UNROLL
	for (int i = 0; i < STACK_POINTER; i++)
		la->registers[i].bits = regs->regs[i];
	la->registers[STACK_POINTER].bits = regs->sp;
	la->ip = regs->pc;
	reset_machine(la, regs->pstate);
}

/* Runs the instruction after a UOP_MACHINE, on la->address. */
INLINE int machine_run(struct lookahead *la, const struct uop *following)
{
	const struct instruction *instruction = (const struct instruction *)following;
	__u64 word = instruction->word;

	switch (instruction->operation) {
	case OP_DIVIDE:
		return run_division(la, word);
	case OP_MULTIPLY_HIGH:
		return run_multiply_high(la, word);
	case OP_CHECKSUM:
		return run_checksum(la, word);
	case OP_BIT_ORDER:
		return run_bit_order(la, word);
	case OP_SIGN_POINTER:
		return run_sign_pointer(la, word);
	case OP_ATOMIC:
		return run_atomic(la, word);
	case OP_COMPARE_AND_SWAP:
		return run_compare_and_swap(la, word);
	case OP_STORE_EXCLUSIVE:
		return run_store_exclusive(la, word);
	case OP_SYSTEM_REGISTER:
		return run_system_register(la, word);
	case OP_ZERO_BLOCK:
		return run_zero_block(la);
	case OP_STRUCTURES:
		return run_structures(la, word);
	case OP_FLOAT:
		return run_float(la, word);
	case OP_NEON:
		return run_neon(la, word);
	case OP_WHILE:
		return run_while(la, word);
	case OP_SET_PREDICATE:
		return run_set_predicate(la, word);
	case OP_BROADCAST:
		return run_broadcast(la, word);
	default:
		return run_predicated_access(la, word);
	}
}
