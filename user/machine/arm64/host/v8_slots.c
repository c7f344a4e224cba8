#include "machine/arm64/word.h"
#include "wasm/slots.h"

#define LOAD_X16_FROM_AFTER_NEXT 0x58000050
#define JUMP_TO_X16 0xd61f0200
#define PUSH_FRAME_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define NOP 0xd503201f

/* V8 passes a function's number in this register. */
#define FUNCTION_REGISTER 8

const unsigned v8_code_alignment = 32;
const unsigned lazy_slot_size = 3 * A64_LENGTH;

uint64_t jump_slot_offset(const struct engine *engine G_GNUC_UNUSED, uint64_t slot)
{
	return slot * A64_LENGTH;
}

static bool is_jump(uint32_t word)
{
	return a64_is(word, 0xfc000000, 0x14000000);
}

bool jump_slot_take(struct byte_cursor *cursor, uint64_t base, uint64_t *target)
{
	uint64_t address = base + cursor->position;
	uint32_t word = byte_cursor_take(cursor, A64_LENGTH);

	*target = address + a64_signed_bits(word, 25, 0) * A64_LENGTH;
	return is_jump(word);
}

bool is_far_slot(const uint8_t bytes[FAR_SLOT_SIZE])
{
	static const uint32_t jump[] = {LOAD_X16_FROM_AFTER_NEXT, JUMP_TO_X16};

	return memcmp(bytes, jump, sizeof(jump)) == 0;
}

/* Applies `movz`, `movk` or `orr` with the zero register, if it writes the function's register. */
static bool move_immediate(uint32_t word, uint32_t *value)
{
	unsigned shift = a64_bit(word, 21) * 16;
	unsigned rotation = a64_bits(word, 21, 16) % 32, top = a64_bits(word, 15, 10) % 32;
	uint64_t ones = (UINT64_C(2) << top) - 1;

	if (a64_is(word, 0xffc00000, 0x52800000))
		*value = a64_bits(word, 20, 5) << shift;
	else if (a64_is(word, 0xffc00000, 0x72800000))
		*value = (*value & ~(0xffffU << shift)) | a64_bits(word, 20, 5) << shift;
	else if (a64_is(word, 0xffc083e0, 0x320003e0))
		*value = (ones << 32 | ones) >> rotation;
	else
		return false;
	return a64_rd(word) == FUNCTION_REGISTER;
}

/* It is one move, a jump and a nop, or two moves and a jump. */
bool lazy_slot_take(struct byte_cursor *cursor, uint32_t *function)
{
	uint32_t first = byte_cursor_take(cursor, A64_LENGTH);
	uint32_t second = byte_cursor_take(cursor, A64_LENGTH);
	uint32_t third = byte_cursor_take(cursor, A64_LENGTH);

	*function = 0;
	return move_immediate(first, function) &&
	       (is_jump(second) ? third == NOP
				: move_immediate(second, function) && is_jump(third));
}

/*
 * Baseline code always sets up a frame at once, by itself or through a stub that takes the number
 * of its function. Optimized code that does the same is taken for baseline code.
 */
bool code_looks_optimized(const struct memory *memory, uint64_t entry)
{
	uint32_t first, function = 0;

	return memory_read(memory, entry, &first, sizeof(first)) && first != PUSH_FRAME_RECORD &&
	       !move_immediate(first, &function);
}
