/* Runs any one instruction. */
#pragma once

#include "bits.h"
#include "control.h"
#include "strings.h"
#include "system.h"
#include "vector.h"

INLINE int run_operation(struct lookahead *la)
{
	switch (la->instruction.operation) {
	case OP_NOP:
		return 0;
	case OP_ARITHMETIC:
		return run_arithmetic(la);
	case OP_TEST:
		return run_test(la);
	case OP_UNARY_GROUP:
		return run_unary_group(la);
	case OP_INCREMENT_GROUP:
		return run_increment_group(la);
	case OP_MULTIPLY:
		return run_multiply(la);
	case OP_ADD_WITH_FLAG:
		return run_add_with_flag(la);
	case OP_SHIFT:
		return run_shift(la);
	case OP_DOUBLE_SHIFT:
		return run_double_shift(la);
	case OP_BIT_TEST:
		return run_bit_test(la);
	case OP_BIT_COUNT:
		return run_bit_count(la);
	case OP_BIT_MANIPULATION:
		return run_bit_manipulation(la);
	case OP_BYTE_ORDER:
		return run_byte_order(la);
	case OP_MOVE:
		return run_move(la);
	case OP_EXTEND:
		return run_extend(la);
	case OP_CONDITIONAL:
		return run_conditional(la);
	case OP_STACK:
		return run_stack(la);
	case OP_EXCHANGE:
		return run_exchange(la);
	case OP_WIDE_EXCHANGE:
		return run_wide_exchange_group(la);
	case OP_STRING:
		return run_string(la);
	case OP_BRANCH:
		return run_branch(la);
	case OP_FLAGS:
		return run_flags(la);
	case OP_SYSTEM:
		return run_system(la);
	case OP_X87:
		return run_x87(la);
	case OP_VECTOR:
		return run_vector(la);
	default:
		return stop_trace(la, STOP_UNMODELLED);
	}
}

/* An instruction that ends the trace does not count as run, and may leave the state half changed.
 */
INLINE int step_instruction(struct lookahead *la)
{
	decode_instruction(la);
	if (la->stop == STOP_LENGTH)
		run_operation(la);
	if (la->stop != STOP_LENGTH)
		return 0;
	la->last_ip = la->ip;
	la->ip = la->instruction.next;
	la->instructions++;
	return 0;
}
