/* Splits an A64 instruction into its operation, its constant and its registers, and hashes them. */
#include <glib.h>

#include "machine/arm64/operations.h"
#include "machine/arm64/word.h"

#define RD 0x0000001f
#define RN 0x000003e0
#define RT2 0x00007c00
#define RM 0x001f0000
#define IMM12 0x003ffc00
#define IMM19 0x00ffffe0

#define FIRST_PRESERVED_REGISTER 19

struct layout {
	uint32_t mask, value;
	uint32_t registers, constant, address; /* The bits of each. The others are the operation. */
	/* It only copies a value, so it comes and goes with the allocation of registers. */
	bool only_copies;
};

/* The first that fits counts. */
static const struct layout layouts[] = {
	{0xfc000000, 0x94000000, 0, 0, 0x03ffffff, false},	      /* bl */
	{0xfe000000, 0xd6000000, RN, 0, 0, false},		      /* br, blr, ret */
	{0x1c000000, 0x14000000, 0, 0, 0, false},		      /* system instructions */
	{0x1f000000, 0x10000000, RD, 0, 0xe0ffffe0, true},	      /* adr, adrp */
	{0x7f3ffc00, 0x11000000, RD | RN, 0, 0, true},		      /* mov to or from sp */
	{0x1f800000, 0x12800000, RD, 0x007fffe0, 0, true},	      /* movz, movn, movk */
	{0x1c000000, 0x10000000, RD | RN, 0x007ffc00, 0, false},      /* with an immediate */
	{0x3b000000, 0x18000000, RD, 0, IMM19, true},		      /* a load of a literal */
	{0x3a000000, 0x28000000, RD | RN | RT2, 0x003f8000, 0, true}, /* ldp, stp */
	{0x3b000000, 0x39000000, RD | RN, IMM12, 0, true},	      /* ldr, str */
	{0x3b200000, 0x38000000, RD | RN, 0x001ff000, 0, true},	      /* ldur, or with writeback */
	{0x3b200c00, 0x38200800, RD | RN | RM, 0, 0, true},	      /* with an index */
	{0x7fe0ffe0, 0x2a0003e0, RD | RM, 0, 0, true},		      /* mov */
	{0x1fe00800, 0x1a400800, RN, RM, 0, false},		      /* ccmp with an immediate */
	{0x5fe00000, 0x5ac00000, RD | RN, 0, 0, false},		      /* with one source */
	{0x1f000000, 0x1b000000, RD | RN | RT2 | RM, 0, 0, false},    /* madd */
	{0, 0, RD | RN | RM, 0, 0, false},
};

static struct shape shape_of_condition(uint32_t word)
{
	bool tests_flags = a64_is(word, 0xff000000, 0x54000000);
	bool tests_bit = !tests_flags && a64_bit(word, 25);
	uint8_t condition = tests_flags ? 16 + a64_bits(word, 3, 0) : 32 + a64_bits(word, 25, 24);
	uint64_t either_way = hash_mix(1, condition / 2);
	uint64_t constants = tests_bit ? hash_mix(either_way, word & 0x80f80000) : either_way;

	return (struct shape){hash_mix(hash_mix(constants, condition), word & RD), constants,
			      either_way, condition};
}

/*
 * The offset from a page that `adrp` gave is part of an address, which differs between builds. The
 * page may wait for long in a register that calls preserve, with an epilogue in between.
 */
static bool uses_page(const struct machine_code *code, uint64_t address, uint32_t word)
{
	unsigned base = a64_rn(word);
	uint32_t before;

	if ((!a64_is_add_immediate(word) && !a64_is(word, 0x3b000000, 0x39000000)) ||
	    base == A64_SP)
		return false;
	while (a64_word_at(code, address -= A64_LENGTH, &before)) {
		bool reads_stack =
			a64_is(before, 0x0a000000, 0x08000000) && a64_rn(before) == A64_SP;

		/* After b, bl or ret, the code above may be another function's. */
		if (base < FIRST_PRESERVED_REGISTER && (a64_is(before, 0x7c000000, 0x14000000) ||
							a64_is(before, 0xfe000000, 0xd6000000)))
			return false;
		if (a64_written_registers(before) >> base & 1 &&
		    (base < FIRST_PRESERVED_REGISTER || !reads_stack))
			return a64_is_adrp(before);
	}
	return false;
}

struct shape arm64_shape(const struct machine_code *code, uint64_t address)
{
	const struct layout *layout = layouts;
	struct instruction instruction;
	uint32_t word;

	if (!a64_word_at(code, address, &word) || !arm64_decode(code, address, &instruction) ||
	    instruction.is_nop || instruction.transfer == TRANSFER_JUMP)
		return (struct shape){0};
	if (instruction.transfer == TRANSFER_CONDITIONAL)
		return shape_of_condition(word);
	while (!a64_is(word, layout->mask, layout->value))
		layout++;

	uint64_t operation =
		hash_mix(2, word & ~(layout->registers | layout->constant | layout->address));
	uint32_t constant = uses_page(code, address, word) ? 0 : word & layout->constant;
	bool is_on_stack = layout->registers & RN && a64_rn(word) >= A64_FRAME_POINTER &&
			   a64_rn(word) != A64_LINK_REGISTER;
	bool has_constant = layout->constant && !is_on_stack;
	struct shape shape = {
		.exact = hash_mix(hash_mix(operation, constant), word & layout->registers),
		.constants = has_constant ? hash_mix(operation, constant) : operation,
		.operation = operation,
	};

	if (layout->only_copies) {
		shape.operation = 0;
		shape.constants = has_constant ? shape.constants : 0;
	}
	return shape;
}
