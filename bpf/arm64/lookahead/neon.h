/* Tells the NEON instructions apart. All but smov and umov write nothing other than Vd. */
#pragma once

#include "bpf/lookahead/aes.h"
#include "neon_moves.h"

/* aese, which adds the key in Vn to Vd and substitutes, and aesmc, which mixes Vn. */
ROUTINE int run_aes_step(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 has_key = bit(word, 13) - 1;

	la->first.words[0] ^= la->outcome.words[0] & has_key;
	la->first.words[1] ^= la->outcome.words[1] & has_key;
	la->outcome.unknown = smear((__u16)(la->first.unknown | (la->outcome.unknown & has_key)));
	NO_UNROLL
	for (int i = 0; i < 4; i++)
		((unaligned_u32 *)la->outcome.words)[i] =
			blend(has_key, substituted_column(la->first.bytes, i),
			      mixed_column(((unaligned_u32 *)la->first.words)[i]));
	return write_outcome(la, rd(word), NEON_SIZE);
}

/* Returns NEON_CLASS_COUNT for an instruction of none of the classes. */
ROUTINE __u64 neon_class_of(__u64 word)
{
	if (matches(word, 0x8f200400, 0x0e200400))
		return THREE_SAME;
	if (matches(word, 0x8f3e0c00, 0x0e200800))
		return TWO_REGISTERS;
	if (matches(word, 0x8f3e0c00, 0x0e300800))
		return ACROSS_LANES;
	if (matches(word, 0x8f200c00, 0x0e200000))
		return THREE_DIFFERENT;
	if (matches(word, 0x8f800400, 0x0f000400))
		return SHIFT_BY_IMMEDIATE;
	return matches(word, 0x8f000400, 0x0f000000) ? BY_ELEMENT : NEON_CLASS_COUNT;
}

INLINE __u64 neon_opcode(__u64 word, __u64 class)
{
	if (class == THREE_SAME || class == SHIFT_BY_IMMEDIATE)
		return field(word, 15, 11);
	return class == THREE_DIFFERENT || class == BY_ELEMENT ? field(word, 15, 12)
							       : field(word, 16, 12);
}

INLINE bool is_shuffle(__u64 word)
{
	return matches(word, 0xbfe08c00, 0x0e000000) || /* tbl and tbx */
	       matches(word, 0xbf208c00, 0x0e000800) || /* uzp, trn and zip */
	       matches(word, 0xbfe08400, 0x2e000000) || /* ext */
	       matches(word, 0x9f3fec00, 0x0e200800);	/* rev16, rev32 and rev64 */
}

ROUTINE int run_neon(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	copy_neon_register(la, &la->first, 0, rn(word));
	copy_neon_register(la, &la->outcome, 0, rd(word));
	if (matches(word, 0x9ff80400, 0x0f000400))
		return run_vector_immediate(la, word);
	if (matches(word, 0x8fe08400, 0x0e000400))
		return run_element_copy(la, word);
	if (is_shuffle(word))
		return run_shuffle(la, word);
	if (matches(word, 0xffffdc00, 0x4e284800))
		return run_aes_step(la, word);

	__u64 class = neon_class_of(word);

	if (class >= NEON_CLASS_COUNT)
		return forget_vector(la, rd(word));
	return run_neon_form(la, word, class, neon_opcode(word, class));
}
