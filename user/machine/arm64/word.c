#include "machine/arm64/word.h"

#define LINK_REGISTER_BIT (UINT32_C(1) << A64_LINK_REGISTER)

static uint32_t register_or_sp(unsigned number)
{
	return UINT32_C(1) << number;
}

static uint32_t register_or_zero(unsigned number)
{
	return number == A64_ZERO ? 0 : UINT32_C(1) << number;
}

static uint32_t written_with_immediate(uint32_t word)
{
	unsigned kind = a64_bits(word, 25, 23);
	bool is_sum = (kind == 2 || (kind == 3 && !a64_bit(word, 22))) && !a64_bit(word, 29);
	bool is_logical = kind == 4 && a64_bits(word, 30, 29) != 3;

	return is_sum || is_logical ? register_or_sp(a64_rd(word)) : register_or_zero(a64_rd(word));
}

static uint32_t written_with_registers(uint32_t word)
{
	/* Conditional comparisons, rmif and setf change only the flags. */
	if (a64_is(word, 0x1fe00000, 0x1a400000) ||
	    (a64_is(word, 0x1fe00000, 0x1a000000) && a64_bit(word, 29) && a64_bits(word, 15, 10)))
		return 0;
	/* A sum with an extended register, and irg, can write the stack pointer. */
	if (a64_is(word, 0x3f200000, 0x0b200000) || a64_is(word, 0xffe0fc00, 0x9ac01000))
		return register_or_sp(a64_rd(word));
	return register_or_zero(a64_rd(word));
}

static uint32_t written_by_hint(uint32_t word)
{
	unsigned hint = a64_bits(word, 11, 5);

	if (hint == 7 || (hint >= 24 && hint <= 31)) /* xpaclri, paciasp, autiasp and their like. */
		return LINK_REGISTER_BIT;
	if (hint >= 8 && hint <= 14) /* pacia1716 and its like. */
		return register_or_zero(17);
	return hint == 40 ? register_or_zero(16) : 0; /* chkfeat. */
}

static uint32_t written_by_branch_or_system(uint32_t word)
{
	if (a64_is(word, 0xfc000000, 0x94000000) || a64_is(word, 0xfee00000, 0xd6200000))
		return LINK_REGISTER_BIT;
	if (a64_is(word, 0xfffff01f, 0xd503201f))
		return written_by_hint(word);
	if (a64_is(word, 0xffe00000, 0xd5200000)) /* mrs and sysl. */
		return register_or_zero(a64_rd(word));
	return a64_is(word, 0xffe0001f, 0xd4000001) ? register_or_zero(0) : 0; /* svc. */
}

static uint32_t written_by_exclusive_or_ordered(uint32_t word)
{
	bool is_ordered = a64_bit(word, 23), is_pair = a64_bit(word, 21);

	if (is_pair && is_ordered) /* cas. */
		return register_or_zero(a64_rm(word));
	if (is_pair && !a64_bit(word, 31)) /* casp. */
		return register_or_zero(a64_rm(word)) | register_or_zero(a64_rm(word) | 1);
	if (a64_bit(word, 22))
		return register_or_zero(a64_rd(word)) |
		       (is_pair ? register_or_zero(a64_rt2(word)) : 0);
	return is_ordered ? 0 : register_or_zero(a64_rm(word));
}

static uint32_t written_by_single_access(uint32_t word)
{
	uint32_t loaded = a64_bit(word, 26) ? 0 : register_or_zero(a64_rd(word));
	uint32_t base = register_or_sp(a64_rn(word));
	bool is_prefetch = a64_bits(word, 31, 30) == 3 && a64_bits(word, 23, 22) == 2;

	if (a64_is(word, 0x01200c00,
		   0x00200000)) /* Atomic operations. ld64b loads eight registers. */
		return a64_bits(word, 15, 12) > 8 && a64_bits(word, 15, 12) != 12 && loaded
			       ? INT32_MAX
			       : loaded;
	if (a64_is(word, 0x01200400, 0x00200400)) /* ldraa and ldrab. */
		return loaded | (a64_bit(word, 11) ? base : 0);
	return (a64_bits(word, 23, 22) && !is_prefetch ? loaded : 0) |
	       (a64_is(word, 0x01200400, 0x00000400) ? base : 0);
}

static uint32_t written_by_access(uint32_t word)
{
	bool is_vector = a64_bit(word, 26);
	uint32_t first = is_vector ? 0 : register_or_zero(a64_rd(word));
	uint32_t base = register_or_sp(a64_rn(word));

	switch (a64_bits(word, 29, 28)) {
	case 0:
		if (is_vector) /* ld1 and its like. */
			return a64_bit(word, 23) ? base : 0;
		return written_by_exclusive_or_ordered(word);
	case 1:
		if (!a64_bit(word, 24)) /* A literal. */
			return a64_bits(word, 31, 30) == 3 ? 0 : first;
		if (a64_is(word, 0x04200c00, 0)) /* ldapur and stlur. */
			return a64_bits(word, 23, 22) ? first : 0;
		/* Memory tags, and the memory copies that update all their registers. */
		return register_or_zero(a64_rd(word)) | base | register_or_zero(a64_rm(word));
	case 2:
		return (a64_bit(word, 22) && !is_vector ? first | register_or_zero(a64_rt2(word))
							: 0) |
		       (a64_bit(word, 23) ? base : 0);
	default:
		return written_by_single_access(word);
	}
}

static uint32_t written_by_vector(uint32_t word)
{
	unsigned opcode = a64_bits(word, 18, 16);
	bool converts =
		a64_is(word, 0x5f20fc00, 0x1e200000) || a64_is(word, 0x5f200000, 0x1e000000);
	bool moves_element = a64_is(word, 0xbfe0ec00, 0x0e002c00); /* smov and umov. */

	return moves_element || (converts && opcode != 2 && opcode != 3 && opcode != 7)
		       ? register_or_zero(a64_rd(word))
		       : 0;
}

static uint32_t written_by_scalable(uint32_t word)
{
	if (a64_is(word, 0xffa0f000, 0x04205000)) /* addvl and addpl. */
		return register_or_sp(a64_rd(word));
	/* Only the groups with rdvl, cntb, incb, cntp, incp, lasta and clasta have scalar results.
	 */
	return a64_is(word, 0xff20f000, 0x04205000) || a64_is(word, 0xff20e000, 0x0420e000) ||
			       a64_is(word, 0xff20c000, 0x25208000) ||
			       a64_is(word, 0xff2ee000, 0x0520a000)
		       ? register_or_zero(a64_rd(word))
		       : 0;
}

uint32_t a64_written_registers(uint32_t word)
{
	if (a64_is(word, 0x1c000000, 0x10000000))
		return written_with_immediate(word);
	if (a64_is(word, 0x1c000000, 0x14000000))
		return written_by_branch_or_system(word);
	if (a64_is(word, 0x0a000000, 0x08000000))
		return written_by_access(word);
	if (a64_is(word, 0x0e000000, 0x0a000000))
		return written_with_registers(word);
	if (a64_is(word, 0x0e000000, 0x0e000000))
		return written_by_vector(word);
	if (a64_is(word, 0x1e000000, 0x04000000))
		return written_by_scalable(word);
	return register_or_zero(a64_rd(word));
}
