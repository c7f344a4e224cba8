#include "machine/arm64/moves.h"

enum indexing {
	POST_INDEXED = 1,
	PRE_INDEXED = 3,
};

static void set_offset(struct a64_access *access, unsigned indexing, int64_t offset)
{
	access->offset = indexing == POST_INDEXED ? 0 : offset;
	access->writeback = indexing == POST_INDEXED || indexing == PRE_INDEXED ? offset : 0;
}

static bool decode_pair(uint32_t word, struct a64_access *access)
{
	unsigned width = a64_bits(word, 31, 30);
	bool is_vector = a64_bit(word, 26);

	/* These are ldpsw, and the store of a pair with its memory tag. */
	if (!is_vector && width % 2)
		return false;
	if (!is_vector && width == 2) {
		access->registers[0] = a64_rd(word);
		access->registers[1] = a64_rt2(word);
	}
	access->is_load = a64_bit(word, 22);
	set_offset(access, a64_bits(word, 24, 23),
		   a64_signed_bits(word, 21, 15) * (4 << (is_vector ? width : width / 2)));
	return true;
}

bool a64_decode_access(uint32_t word, struct a64_access *access)
{
	bool is_vector = a64_bit(word, 26);
	unsigned size_shift = is_vector && a64_bit(word, 23) ? 4 : a64_bits(word, 31, 30);

	*access = (struct a64_access){.registers = {A64_ZERO, A64_ZERO}};
	if (a64_is(word, 0x3a000000, 0x28000000))
		return decode_pair(word, access);
	if (a64_is(word, 0x3b000000, 0x39000000))
		access->offset = a64_bits(word, 21, 10) << size_shift;
	else if (a64_is(word, 0x3b200000, 0x38000000))
		set_offset(access, a64_bits(word, 11, 10), a64_signed_bits(word, 20, 12));
	else
		return false;
	if (a64_is(word, 0xc4800000, 0xc0000000))
		access->registers[0] = a64_rd(word);
	access->is_load = a64_bit(word, 22) || (!is_vector && a64_bit(word, 23));
	return true;
}
