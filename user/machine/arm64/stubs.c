/* The code that linkers write: PLT entries, and veneers that extend the reach of a branch. */
#include "machine/arm64/operations.h"
#include "machine/arm64/word.h"

#define BTI_C 0xd503245f
#define BR_X16 0xd61f0200
#define ADD_X16_X16_X17 0x8b110210
#define LONGEST_VENEER 5 /* In instructions. */

/* Gives 0, which is no part of any stub, outside the code. */
static uint32_t word_at(const struct machine_code *code, uint64_t address, int index)
{
	uint32_t word;

	return a64_word_at(code, address + (int64_t)index * A64_LENGTH, &word) ? word : 0;
}

uint64_t arm64_plt_entry(const struct machine_code *code, uint64_t section, uint64_t jump)
{
	uint64_t start = jump;

	while (start > section && word_at(code, start, -1) && !a64_is_adrp(word_at(code, start, 0)))
		start -= A64_LENGTH;
	return start > section && word_at(code, start, -1) == BTI_C ? start - A64_LENGTH : start;
}

/* The value that `ldr x16, literal` loads. */
static bool read_literal(const struct machine_code *code, uint64_t load, uint64_t *value)
{
	uint32_t word = word_at(code, load, 0);
	uint64_t size;
	const uint8_t *bytes =
		machine_code_at(code, load + a64_signed_bits(word, 23, 5) * A64_LENGTH, &size);

	if (!a64_is(word, 0xff00001f, 0x58000010) || size < sizeof(*value))
		return false;
	memcpy(value, bytes, sizeof(*value));
	return true;
}

/* A `movz x16` and three `movk x16` that end before `jump`. */
static bool read_wide_moves(const struct machine_code *code, uint64_t jump, uint64_t *value)
{
	*value = 0;
	for (int i = -4; i < 0; i++) {
		uint32_t word = word_at(code, jump, i);

		if (!a64_is(word, 0xff80001f, i == -4 ? 0xd2800010 : 0xf2800010))
			return false;
		*value |= (uint64_t)a64_bits(word, 20, 5) << 16 * a64_bits(word, 22, 21);
	}
	return true;
}

/* The ABI leaves x16 to linkers, so no compiler loads it with a constant only to jump there. */
static bool read_long_veneer(const struct machine_code *code, uint64_t jump, struct veneer *veneer)
{
	uint32_t last = word_at(code, jump, -1), before = word_at(code, jump, -2);
	int length;

	if (a64_is(before, 0x9f00001f, 0x90000010) && a64_is(last, 0xffc003ff, 0x91000210)) {
		length = 2; /* adrp and add. */
		veneer->target =
			a64_adr_value(before, jump - 2 * A64_LENGTH) + a64_bits(last, 21, 10);
	} else if (a64_is(before, 0xffffffff, 0x10000011) && last == ADD_X16_X16_X17 &&
		   read_literal(code, jump - 3 * A64_LENGTH, &veneer->target)) {
		length = 3; /* GNU ld adds a literal to the address of an `adr x17`. */
		veneer->target += jump - 2 * A64_LENGTH;
	} else if (read_literal(code, jump - A64_LENGTH, &veneer->target)) {
		length = 1;
	} else if (read_wide_moves(code, jump, &veneer->target)) {
		length = 4;
	} else {
		return false;
	}
	veneer->address = jump - (uint64_t)length * A64_LENGTH;
	veneer->is_plain_jump = false;
	return true;
}

bool arm64_find_veneer(const struct machine_code *code, uint64_t address, struct veneer *veneer)
{
	/* A target that lacks a BTI landing pad gets one in a second veneer. */
	int pads = word_at(code, address, 0) == BTI_C;
	uint32_t word = word_at(code, address, pads);

	if (a64_is(word, 0xfc000000, 0x14000000)) {
		*veneer = (struct veneer){
			address, address + (pads + a64_signed_bits(word, 25, 0)) * A64_LENGTH,
			true};
		return true;
	}
	for (int i = 0; i < LONGEST_VENEER; i++) {
		if (word_at(code, address, i) == BR_X16)
			return read_long_veneer(code, address + (uint64_t)i * A64_LENGTH, veneer) &&
			       veneer->address <= address;
	}
	return false;
}
