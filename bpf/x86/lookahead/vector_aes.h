/* The instructions that run a round of AES. */
#pragma once

#include "bpf/lookahead/aes.h"
#include "vector_operands.h"

/* A column of la->first after ShiftRows and SubBytes, and after MixColumns if `mixes`. */
ROUTINE __u32 aes_column(struct lookahead *la, __u64 number, __u64 mixes)
{
	if (!la)
		return 0;
	__u32 column = substituted_column(la->first.bytes, number);

	return blend(smear(mixes), mixed_column(column), column);
}

/* aesenc and aesenclast. Only the first lane is computed. */
INLINE int run_aes_round(struct lookahead *la)
{
	NO_UNROLL
	for (int i = 0; i < 4; i++)
		((unaligned_u32 *)la->outcome.words)[i] =
			aes_column(la, i, la->instruction.opcode ^ 0xdd) ^
			((unaligned_u32 *)la->second.words)[i];
	la->outcome.unknown = smear(la->first.unknown & 0xffff) | la->second.unknown | ~0xffffULL;
	return write_vector_outcome(la, la->instruction.vector_size);
}
