/* The shifts that take in bits from elsewhere. */
#pragma once

#include "../shifts.h"
#include "operands.h"

/* Also rcl and rcr, which compilers do not use. */
INLINE int run_unknown_shift(struct lookahead *la)
{
	forget_flags(la, ALL_FLAGS);
	return write_destination(la, unknown_value());
}

/* shld and shrd. */
ROUTINE int run_double_shift(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 size = instruction->size, kind = instruction->opcode & 8 ? SHIFT_SHR : SHIFT_SHL;

	la->left = read_destination(la);
	la->right = read_source(la);

	struct value count = masked_count(instruction->opcode & 1 ? whole_register(la, RCX)
								  : known(instruction->immediate),
					  size);

	if (count.unknown || count.bits >= size * 8)
		return run_unknown_shift(la);
	la->result = shifted(la->left, count.bits, kind, size);
	if (count.bits) {
		struct value rest = shifted(la->right, size * 8 - count.bits, kind ^ 1, size);

		la->result = value_xor(la->result, rest);
		set_shift_flags(la, count.bits, kind, size);
	}
	return write_destination(la, la->result);
}
