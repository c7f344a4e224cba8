/* Tells how an A64 instruction passes control on, and which address it uses. */
#include "machine/arm64/operations.h"
#include "machine/arm64/word.h"

#define CONDITION_ALWAYS 14
#define FARTHEST_WRITER 4 /* In instructions. Every instruction of a file pays for this search. */

/* br, blr and ret, with or without authentication of the pointer. */
static enum transfer transfer_by_register(uint32_t word)
{
	switch (a64_bits(word, 23, 21)) {
	case 0:
		return TRANSFER_INDIRECT_JUMP;
	case 1:
		return TRANSFER_INDIRECT_CALL;
	case 2:
		return TRANSFER_RETURN;
	default:
		return TRANSFER_TRAP;
	}
}

/* Sets the distance of a direct transfer, in instructions. */
static enum transfer transfer_of(uint32_t word, int64_t *distance)
{
	if (a64_is(word, 0x7c000000, 0x14000000)) { /* b and bl. */
		*distance = a64_signed_bits(word, 25, 0);
		return a64_bit(word, 31) ? TRANSFER_CALL : TRANSFER_JUMP;
	}
	if (a64_is(word, 0xff000000, 0x54000000)) { /* b.cond and bc.cond. */
		*distance = a64_signed_bits(word, 23, 5);
		return a64_bits(word, 3, 0) >= CONDITION_ALWAYS ? TRANSFER_JUMP
								: TRANSFER_CONDITIONAL;
	}
	if (a64_is(word, 0x7c000000, 0x34000000)) { /* cbz, cbnz, tbz and tbnz. */
		*distance = a64_signed_bits(word, a64_bit(word, 25) ? 18 : 23, 5);
		return TRANSFER_CONDITIONAL;
	}
	if (a64_is(word, 0xfe000000, 0xd6000000))
		return transfer_by_register(word);
	/* udf, brk and hlt. */
	return a64_is(word, 0xffff0000, 0) || a64_is(word, 0xffe0001f, 0xd4200000) ||
			       a64_is(word, 0xffe0001f, 0xd4400000)
		       ? TRANSFER_TRAP
		       : TRANSFER_NONE;
}

/*
 * Moves `*address` back to the nearest instruction that writes the register, and gives its word.
 * It stops where control cannot have come straight down. Labels are not known here, so what it
 * finds is likely, not certain.
 */
static bool find_writer(const struct machine_code *code, unsigned number, uint64_t *address,
			uint32_t *word)
{
	int64_t distance;

	for (int i = 0; i < FARTHEST_WRITER && a64_word_at(code, *address -= A64_LENGTH, word);
	     i++) {
		enum transfer transfer = transfer_of(*word, &distance);

		if (transfer != TRANSFER_NONE && transfer != TRANSFER_CONDITIONAL)
			return false;
		if (a64_written_registers(*word) >> number & 1)
			return true;
	}
	return false;
}

/* The address that an `add` or an `ldr` makes of the page that an `adrp` gave it; or 0. */
static uint64_t address_in_page(const struct machine_code *code, uint64_t address, uint32_t word)
{
	uint32_t page;

	if ((!a64_is_add_immediate(word) && !a64_is_load_pointer(word)) || a64_rn(word) == A64_SP ||
	    !find_writer(code, a64_rn(word), &address, &page) || !a64_is_adrp(page))
		return 0;
	return a64_adr_value(page, address) +
	       a64_bits(word, 21, 10) * (a64_is_load_pointer(word) ? sizeof(uint64_t) : 1);
}

/* The slot from which an indirect transfer's register was loaded, as in a PLT entry; or 0. */
static uint64_t slot_of(const struct machine_code *code, uint64_t address, uint32_t word)
{
	unsigned number = a64_rn(word);

	/* An entry that is linked with -z pac-plt authenticates the pointer after loading it. */
	while (find_writer(code, number, &address, &word)) {
		if (!a64_is(word, 0xfffff01f, 0xd503201f))
			return a64_is_load_pointer(word) ? address_in_page(code, address, word) : 0;
	}
	return 0;
}

static uint64_t data_of(const struct machine_code *code, uint64_t address, uint32_t word,
			enum transfer transfer)
{
	if (transfer == TRANSFER_INDIRECT_JUMP || transfer == TRANSFER_INDIRECT_CALL)
		return slot_of(code, address, word);
	if (a64_is_adr(word))
		return a64_adr_value(word, address);
	if (a64_is(word, 0x3b000000, 0x18000000)) /* A load of a literal. */
		return address + a64_signed_bits(word, 23, 5) * A64_LENGTH;
	return address_in_page(code, address, word);
}

bool arm64_decode(const struct machine_code *code, uint64_t address,
		  struct instruction *instruction)
{
	int64_t distance = INT64_MAX;
	uint32_t word;

	if (!a64_word_at(code, address, &word))
		return false;

	enum transfer transfer = transfer_of(word, &distance);
	*instruction = (struct instruction){
		.address = address,
		.target = distance == INT64_MAX ? 0 : address + distance * A64_LENGTH,
		.data = data_of(code, address, word, transfer),
		.length = A64_LENGTH,
		.transfer = transfer,
		.probe_cost = arm64_probe_cost(word),
		.is_nop = word == A64_NOP,
		.is_system_call = a64_is(word, 0xffe0001f, 0xd4000001),
	};
	return true;
}
