#include "wasm/slots.h"

#define LINE_SIZE 64 /* No jump straddles a cache line. */
#define JUMP 0xe9
#define JUMP_SIZE 5
#define PADDED_JUMP_SIZE 8
#define PUSH 0x68
#define FAR_JUMP "\xff\x25\x02\0\0\0\x66\x90" /* jmp [rip+2]; nop */

#define starts_with(bytes, text) (memcmp(bytes, text, sizeof(text) - 1) == 0)

const unsigned v8_code_alignment = LINE_SIZE;
const unsigned lazy_slot_size = 10; /* push function; jmp */

uint64_t jump_slot_offset(const struct engine *engine, uint64_t slot)
{
	const unsigned per_line = LINE_SIZE / JUMP_SIZE;

	return engine->packs_jump_slots ? slot / per_line * LINE_SIZE + slot % per_line * JUMP_SIZE
					: slot * PADDED_JUMP_SIZE;
}

bool jump_slot_take(struct byte_cursor *cursor, uint64_t base, uint64_t *target)
{
	if (byte_cursor_take(cursor, 1) != JUMP)
		return false;

	int32_t distance = byte_cursor_take(cursor, 4);
	*target = base + cursor->position + distance;
	return !cursor->overrun;
}

bool is_far_slot(const uint8_t bytes[FAR_SLOT_SIZE])
{
	return starts_with(bytes, FAR_JUMP);
}

bool lazy_slot_take(struct byte_cursor *cursor, uint32_t *function)
{
	uint64_t compiler;

	if (byte_cursor_take(cursor, 1) != PUSH)
		return false;
	*function = byte_cursor_take(cursor, 4);
	return jump_slot_take(cursor, 0, &compiler);
}

/* Before Node 24, baseline code with a large frame passes too. */
bool code_looks_optimized(const struct memory *memory, uint64_t entry)
{
	/* The optimizer would have used the short form of `sub rsp` for a frame below 128 bytes. */
	static const char frame[] = "\x55\x48\x89\xe5\x6a\x08\x56\x48\x81\xec";
	uint8_t code[sizeof(frame) - 1 + sizeof(uint32_t)];
	uint32_t frame_size;

	if (!memory_read(memory, entry, code, sizeof(code)))
		return false;
	memcpy(&frame_size, code + sizeof(frame) - 1, sizeof(frame_size));
	/* Where baseline code gathers feedback, it starts by putting its number in r12d. */
	return !starts_with(code, "\x41\xbc") && !starts_with(code, "\x45\x31\xe4\xe8") &&
	       !(starts_with(code, frame) && frame_size <= INT8_MAX);
}
