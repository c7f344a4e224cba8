/* Random instructions, spread over the classes of A64, and random states to run them in. */
#pragma once

#include "lookahead_oracle.h"

/* Each class is its fixed bits, and the mask of those. The narrow ones make rare cases common. */
static const struct {
	uint32_t mask, bits;
} classes[] = {
	{0x00000000, 0x00000000}, /* Anything. */
	{0x1c000000, 0x10000000}, /* Integers with an immediate. */
	{0x1f000000, 0x13000000}, /* Bit fields. */
	{0x1f3f1c00, 0x13001c00}, /* Extensions. */
	{0x7fa00000, 0x13800000}, /* extr. */
	{0x1e000000, 0x0a000000}, /* Logic and sums. */
	{0x1e20fc00, 0x0a000000}, /* The same, without a shift. */
	{0x1fe00000, 0x0b200000}, /* Sums with an extension. */
	{0x1fe0fc00, 0x1a000000}, /* Sums with a carry. */
	{0x3fe00410, 0x3a400000}, /* ccmp. */
	{0x3fe00800, 0x1a800000}, /* csel. */
	{0x7fe08000, 0x1ac00000}, /* Two sources. */
	{0x7fffe000, 0x5ac00000}, /* One source. */
	{0x7f000000, 0x1b000000}, /* Products. */
	{0x1c000000, 0x14000000}, /* Branches. */
	{0xff000010, 0x54000000}, /* b.cond. */
	{0xff9ffc1f, 0xd61f0000}, /* br, blr and ret. */
	{0xfffff01f, 0xd503201f}, /* Hints. */
	{0xfffff01f, 0xd503301f}, /* Barriers. */
	{0xffdfffe0, 0xd51b4200}, /* NZCV. */
	{0xffdfffc0, 0xd51b4400}, /* FPCR and FPSR. */
	{0xffffffe0, 0xd50b7420}, /* dc zva. */
	{0x0a000000, 0x08000000}, /* Loads and stores. */
	{0x3a000000, 0x38000000}, /* Of one register. */
	{0x3b200c00, 0x38200800}, /* With an index. */
	{0x3a000000, 0x28000000}, /* Of pairs. */
	{0x3bffe000, 0x18080000}, /* Of literals. */
	{0x3f007c00, 0x08007c00}, /* Exclusive stores, and cas. */
	{0x3f1f7c00, 0x081f7c00}, /* Exclusive and ordered ones. */
	{0xbfa00000, 0x88200000}, /* Exclusive stores of pairs. */
	{0xbfff0000, 0x887f0000}, /* Exclusive loads of pairs. */
	{0x3f200c00, 0x38200000}, /* Atomics. */
	{0x3ffffc00, 0x38bfc000}, /* ldapr. */
	{0x3f200c00, 0x19000000}, /* ldapur. */
	{0xbe800000, 0x0c800000}, /* Structures. */
	{0xbe1f0000, 0x0c000000}, /* The same, without a register to add. */
	{0xbe9f0000, 0x0c9f0000}, {0xff800000, 0x1f000000}, /* Fused multiplication. */
	{0xffa00000, 0x1e200000},			    /* Scalar floating point. */
	{0xffb87c00, 0x1e204000},			    /* With one source. */
	{0xffa0fc07, 0x1e202000},			    /* Comparisons. */
	{0xffa01fe0, 0x1e201000},			    /* Constants. */
	{0x7f20fc00, 0x1e200000},			    /* Conversions. */
	{0x7fa40000, 0x1e000000},			    /* Conversions in fixed point. */
	{0x0e000000, 0x0e000000},			    /* NEON. */
	{0x9f200400, 0x0e200400}, /* Its classes, as neon_forms.h has them. */
	{0x9f200400, 0x0e200400}, {0x9f20fc00, 0x0e201c00},
	{0xdf200400, 0x5e200400}, {0x9f200c00, 0x0e200000},
	{0x9f3e0c00, 0x0e200800}, {0x9f3e0c00, 0x0e200800},
	{0xdf3e0c00, 0x5e200800}, {0x8f3e0c00, 0x0e300800},
	{0x8f800400, 0x0f000400}, {0x9f800400, 0x0f000400},
	{0x8f000400, 0x0f000000}, {0x9ff80400, 0x0f000400}, /* Vector immediates. */
	{0x8fe08400, 0x0e000400},			    /* Copies of elements. */
	{0x9fe08400, 0x0e000000},			    /* tbl and ext. */
	{0xbf208c00, 0x0e000800},			    /* Permutations. */
	{0x9fe08400, 0x0e200400},			    /* Comparisons of bytes. */
	{0x9fe0c400, 0x0e208400}, {0xffffcc00, 0x4e284800}, /* AES. */
	{0x1e000000, 0x04000000},			    /* SVE. */
	{0xff20f800, 0x0420e000},			    /* cntb and incb. */
	{0xff20f800, 0x04205000},			    /* addvl. */
	{0xfffff800, 0x04bf5000},			    /* rdvl. */
	{0xff20e400, 0x25200400},			    /* whilelo. */
	{0xbe000000, 0xa4000000},			    /* Loads and stores. */
	{0xbfe04000, 0xa4004000}, {0xbff0a000, 0xa400a000},
	{0xff3ff810, 0x2518e000}, /* ptrue. */
	{0xfffffff0, 0x2518e400}, /* pfalse. */
	{0xff3ffc00, 0x05203800}, /* dup. */
	{0xff3fc000, 0x2538c000},
};

static inline uint64_t random_bits(void)
{
	return (uint64_t)g_random_int() << 32 | g_random_int();
}

static inline bool one_in(int count)
{
	return g_random_int() % count == 0;
}

/* Zeros, subnormals, infinities and NaNs, halves and whole numbers, and numbers near 2^64. */
static inline uint64_t random_float(uint64_t size, uint64_t bits)
{
	struct float_format format = float_format(size);
	uint64_t top = format.infinity >> format.fraction_bits, choice = g_random_int();
	const uint64_t exponents[] = {0, top, choice / 8 % 4 ? top - 1 : 1,
				      top / 2 + choice / 8 % 66};
	uint64_t exponent = choice % 8 < 4 ? exponents[choice % 4] : top / 2 - 2 + choice / 8 % 6;
	uint64_t kept = choice >> 30 ? ALL_BITS << choice / 1024 % (format.fraction_bits + 1) : 0;

	return (bits & format.sign_bit) | exponent << format.fraction_bits |
	       (bits & kept & low_bits(format.fraction_bits));
}

static inline uint64_t random_operand(void)
{
	uint64_t bits = random_bits();

	switch (g_random_int() % 8) {
	case 0:
		return bits % 70 - 3;
	case 1:
		/* Near the largest signed or unsigned number of some size. */
		return (size_mask(1 << bits % 4) >> bits / 4 % 2) + bits / 8 % 3 - 1;
	case 2:
		return bits & 0x83 * EACH_BYTE;
	case 3 ... 4:
		return random_float(8, bits);
	case 5:
		return random_float(4, bits) | random_float(4, bits >> 32) << 32;
	default:
		return bits >> (one_in(2) ? bits % 64 : 0);
	}
}

/* A few values fill the whole state, so that operands are often equal. */
static inline void make_random_state(struct machine_state *state)
{
	uint64_t values[8], picks = 0;
	uint64_t *words = (uint64_t *)state;

	for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
		values[i] = random_operand();
	for (size_t i = 0; i < sizeof(*state) / sizeof(*words); i++, picks /= 8) {
		picks = i % 16 ? picks : random_bits();
		words[i] = values[picks % 8];
	}
	state->cpu.pc = CASE_CODE;
	state->cpu.pstate = g_random_int() & 15U << NZCV_SHIFT;
	state->fpcr = one_in(4) ? g_random_int() & FPCR_ALWAYS_IMPLEMENTED : 0;
}

/* These fault unless a pointer is signed, so the tests of real programs cover them. */
static inline bool uses_signatures(uint32_t word)
{
	return matches(word, 0xffff0000, 0xdac10000) || matches(word, 0xfe1ff800, 0xd61f0800) ||
	       matches(word, 0xfffffd1f, 0xd503211f) || word == 0xd50320ff;
}

/* For a casp of x30 and the zero register, QEMU 7.2 uses the stack pointer as the second. */
static inline bool is_emulated_wrongly(uint32_t word)
{
	return matches(word, 0xbfa00000, 0x08200000) && (rd(word) == 30 || rm(word) == 30);
}

static inline void make_random_code(uint32_t code[2])
{
	const uint32_t register_fields = 0x001e03de, store_exclusive_mask = 0x3fc00000;

	do {
		size_t class = g_random_int() % G_N_ELEMENTS(classes);
		uint32_t bits = g_random_int();

		/* Often an instruction names a register twice, or names number 31. */
		if (one_in(4))
			bits = one_in(2) ? bits & ~register_fields : bits | register_fields;
		code[1] = (bits & ~classes[class].mask) | classes[class].bits;
	} while (uses_signatures(code[1]) || is_emulated_wrongly(code[1]));

	/* An exclusive store follows a load of the same kind, into x9 and perhaps x10. */
	code[0] = NOP;
	if (matches(code[1], store_exclusive_mask, 0x08000000) &&
	    (bit(code[1], 31) || !bit(code[1], 21)))
		code[0] = (code[1] & 0xffe083e0) | 0x005f0009 | (bit(code[1], 21) ? 10 : 31) << 10;
}
