/* Here "live" means certainly live: whatever any V8 might think is dead counts as dead. */
#include "wasm/calls.h"

#include "wasm/encoding.h"

#define WIDEST_ACCESS 16
#define ALIGNMENT_NAMES_MEMORY 0x40
#define MAX_ALIGNMENT 4

enum opcode {
	OP_UNREACHABLE = 0x00,
	OP_NOP = 0x01,
	OP_BLOCK = 0x02,
	OP_LOOP = 0x03,
	OP_IF = 0x04,
	OP_ELSE = 0x05,
	OP_TRY = 0x06,
	OP_CATCH = 0x07,
	OP_THROW = 0x08,
	OP_RETHROW = 0x09,
	OP_THROW_REF = 0x0a,
	OP_END = 0x0b,
	OP_BR = 0x0c,
	OP_BR_IF = 0x0d,
	OP_BR_TABLE = 0x0e,
	OP_RETURN = 0x0f,
	OP_CALL = 0x10,
	OP_CALL_INDIRECT = 0x11,
	OP_RETURN_CALL = 0x12,
	OP_RETURN_CALL_INDIRECT = 0x13,
	OP_CALL_REF = 0x14,
	OP_RETURN_CALL_REF = 0x15,
	OP_DELEGATE = 0x18,
	OP_CATCH_ALL = 0x19,
	OP_DROP = 0x1a,
	OP_SELECT = 0x1b,
	OP_SELECT_TYPED = 0x1c,
	OP_TRY_TABLE = 0x1f,
	PREFIX_GC = 0xfb,
	PREFIX_ATOMIC = 0xfe,
};

/* The clauses of try_table from this one on have no tag. */
#define CLAUSE_CATCH_ALL 2

enum traits {
	ACCESSES_MEMORY = 1 << 0, /* Its first operands are an alignment and an offset. */
	CAME_WITH_GC = 1 << 1,
	/* From types alone, V8 may find that it always traps or branches. */
	MAY_BE_FOLDED = 1 << 2,
};

/*
 * The instructions that neither call nor shape the control flow. `numbers` (in LEB128) and `bytes`
 * are the operands to skip.
 */
static const struct plain_range {
	uint8_t prefix;
	uint16_t first, last;
	uint8_t numbers, bytes;
	uint8_t traits;
} plain_ranges[] = {
	{0, 0x20, 0x26, .numbers = 1}, /* Locals, globals and tables */
	{0, 0x3f, 0x42, .numbers = 1}, /* memory.size to i64.const */
	{0, 0x28, 0x3e, .traits = ACCESSES_MEMORY},
	{0, 0x45, 0xc4, .numbers = 0}, /* Arithmetic */
	{0, OP_NOP, OP_NOP, .numbers = 0},
	{0, OP_DROP, OP_SELECT, .numbers = 0},
	{0, 0x43, 0x43, .bytes = 4},					       /* f32.const */
	{0, 0x44, 0x44, .bytes = 8},					       /* f64.const */
	{0, 0xd0, 0xd0, .numbers = 1},					       /* ref.null */
	{0, 0xd1, 0xd1, .numbers = 0},					       /* ref.is_null */
	{0, 0xd2, 0xd2, .numbers = 1},					       /* ref.func */
	{0, 0xd3, 0xd3, .traits = CAME_WITH_GC},			       /* ref.eq */
	{0, 0xd4, 0xd4, .traits = CAME_WITH_GC | MAY_BE_FOLDED},	       /* ref.as_non_null */
	{0, 0xd5, 0xd6, .numbers = 1, .traits = CAME_WITH_GC | MAY_BE_FOLDED}, /* br_on_null */

	{0xfb, 0, 1, .numbers = 1},			       /* struct.new */
	{0xfb, 2, 5, .numbers = 2},			       /* struct.get and set */
	{0xfb, 6, 7, .numbers = 1},			       /* array.new */
	{0xfb, 8, 10, .numbers = 2},			       /* array.new_fixed, data and elem */
	{0xfb, 11, 14, .numbers = 1},			       /* array.get and set */
	{0xfb, 15, 15, .numbers = 0},			       /* array.len */
	{0xfb, 16, 16, .numbers = 1},			       /* array.fill */
	{0xfb, 17, 19, .numbers = 2},			       /* array.copy and init */
	{0xfb, 20, 21, .numbers = 1},			       /* ref.test */
	{0xfb, 22, 23, .numbers = 1, .traits = MAY_BE_FOLDED}, /* ref.cast */
	{0xfb, 24, 25, .numbers = 4, .traits = MAY_BE_FOLDED}, /* br_on_cast */
	{0xfb, 26, 30, .numbers = 0},			       /* Conversions and i31 */

	{0xfc, 0, 7, .numbers = 0},   /* Saturating truncation */
	{0xfc, 8, 8, .numbers = 2},   /* memory.init */
	{0xfc, 9, 9, .numbers = 1},   /* data.drop */
	{0xfc, 10, 10, .numbers = 2}, /* memory.copy */
	{0xfc, 11, 11, .numbers = 1}, /* memory.fill */
	{0xfc, 12, 12, .numbers = 2}, /* table.init */
	{0xfc, 13, 13, .numbers = 1}, /* elem.drop */
	{0xfc, 14, 14, .numbers = 2}, /* table.copy */
	{0xfc, 15, 17, .numbers = 1}, /* table.grow, size and fill */

	{0xfd, 0, 11, .traits = ACCESSES_MEMORY}, /* SIMD */
	{0xfd, 12, 13, .bytes = 16},		  /* v128.const and shuffle */
	{0xfd, 14, 20, .numbers = 0},
	{0xfd, 21, 34, .bytes = 1}, /* Lanes */
	{0xfd, 35, 83, .numbers = 0},
	{0xfd, 84, 91, .bytes = 1, .traits = ACCESSES_MEMORY},
	{0xfd, 92, 93, .traits = ACCESSES_MEMORY},
	{0xfd, 94, 0x113, .numbers = 0},

	{0xfe, 0, 2, .traits = ACCESSES_MEMORY}, /* Atomics */
	{0xfe, 3, 3, .bytes = 1},		 /* atomic.fence */
	{0xfe, 0x10, 0x4e, .traits = ACCESSES_MEMORY},
};

struct block {
	uint8_t opcode;	    /* The one that began the block, or its current arm. */
	bool is_start_live; /* If so, the `else` of an `if` is live too, even an implied one. */
	bool is_end_live;
	bool can_throw;		/* Something live in the body of this `try` calls or throws. */
	uint32_t outer_handler; /* What walk.handler was before it. */
	uint32_t clauses;	/* Where those of a try_table start. */
};

struct walk {
	struct byte_cursor code;
	uint64_t memory_limit;
	GArray *blocks, *calls;
	uint32_t handler; /* The depth of the innermost `try` whose body this is, or 0. */
	bool is_live, has_gc;
};

static struct block *block_at(const struct walk *walk, uint32_t depth)
{
	return &g_array_index(walk->blocks, struct block, depth);
}

static struct block *innermost(const struct walk *walk)
{
	return block_at(walk, walk->blocks->len - 1);
}

static void branch(struct walk *walk, uint64_t label, bool is_live)
{
	if (label >= walk->blocks->len)
		return;

	struct block *target = block_at(walk, walk->blocks->len - 1 - label);
	target->is_end_live |= is_live && target->opcode != OP_LOOP;
}

static void take_clauses(struct walk *walk, struct byte_cursor *code, bool are_live)
{
	for (uint64_t left = take_number(code); left > 0 && !code->overrun; left--) {
		bool has_tag = byte_cursor_take(code, 1) < CLAUSE_CATCH_ALL;

		skip_numbers(code, has_tag);
		branch(walk, take_number(code), are_live);
		are_live &= has_tag;
	}
}

static void begin_block(struct walk *walk, uint8_t opcode)
{
	walk->has_gc |= skip_type(&walk->code);

	const struct block block = {.opcode = opcode,
				    .is_start_live = walk->is_live,
				    .outer_handler = walk->handler,
				    .clauses = walk->code.position};
	if (opcode == OP_TRY_TABLE)
		take_clauses(walk, &walk->code, false);
	if (opcode == OP_TRY || opcode == OP_TRY_TABLE)
		walk->handler = walk->blocks->len;
	g_array_append_val(walk->blocks, block);
}

static void begin_arm(struct walk *walk, uint8_t opcode)
{
	struct block *block = innermost(walk);

	block->opcode = opcode;
	block->is_end_live |= walk->is_live;
	walk->is_live = opcode == OP_ELSE ? block->is_start_live : block->can_throw;
	walk->handler = block->outer_handler;
}

static void end_block(struct walk *walk)
{
	const struct block block = *innermost(walk);
	struct byte_cursor clauses = byte_cursor_at(&walk->code, block.clauses);

	g_array_set_size(walk->blocks, walk->blocks->len - 1);
	walk->is_live |= block.is_end_live || (block.opcode == OP_IF && block.is_start_live);
	walk->handler = block.outer_handler;
	if (block.opcode == OP_TRY_TABLE)
		take_clauses(walk, &clauses, block.can_throw);
}

static void may_throw(struct walk *walk)
{
	block_at(walk, walk->handler)->can_throw |= walk->is_live;
}

static bool take_call(struct walk *walk, enum call_kind kind, bool is_tail_call)
{
	struct wasm_call call = {.offset = walk->code.position - 1, .kind = kind};

	if (!walk->is_live)
		return false;
	call.callee = take_number(&walk->code);
	skip_numbers(&walk->code, kind == CALL_INDIRECT);
	g_array_append_val(walk->calls, call);
	walk->has_gc |= kind == CALL_REF;
	walk->is_live = !is_tail_call;
	may_throw(walk);
	return true;
}

/* V8 treats the code after an access as dead if no size of the memory would allow that access. */
static bool take_access(struct walk *walk)
{
	uint64_t alignment = take_number(&walk->code);

	skip_numbers(&walk->code, !!(alignment & ALIGNMENT_NAMES_MEMORY));
	if (saturating_add(take_number(&walk->code), WIDEST_ACCESS) > walk->memory_limit)
		walk->is_live = false;
	return (alignment & ~ALIGNMENT_NAMES_MEMORY) <= MAX_ALIGNMENT;
}

static bool take_plain(struct walk *walk, uint8_t first_byte)
{
	uint8_t prefix = first_byte >= PREFIX_GC && first_byte <= PREFIX_ATOMIC ? first_byte : 0;
	uint64_t opcode = prefix ? take_number(&walk->code) : first_byte;

	for (size_t i = 0; i < G_N_ELEMENTS(plain_ranges); i++) {
		const struct plain_range *range = &plain_ranges[i];

		if (range->prefix != prefix || opcode < range->first || opcode > range->last)
			continue;
		if (range->traits & ACCESSES_MEMORY && !take_access(walk))
			return false;
		skip_numbers(&walk->code, range->numbers);
		byte_cursor_slice(&walk->code, range->bytes);
		walk->has_gc |= prefix == PREFIX_GC || range->traits & CAME_WITH_GC;
		walk->is_live &= !(range->traits & MAY_BE_FOLDED);
		return true;
	}
	return false;
}

/* False if the calls are no longer certain. */
static bool take_instruction(struct walk *walk)
{
	struct byte_cursor *code = &walk->code;
	uint8_t opcode = byte_cursor_take(code, 1);

	switch (opcode) {
	case OP_BLOCK:
	case OP_LOOP:
	case OP_IF:
	case OP_TRY:
	case OP_TRY_TABLE:
		begin_block(walk, opcode);
		return true;
	case OP_ELSE:
	case OP_CATCH:
	case OP_CATCH_ALL:
		skip_numbers(code, opcode == OP_CATCH);
		begin_arm(walk, opcode);
		return true;
	case OP_END:
	case OP_DELEGATE:
		skip_numbers(code, opcode == OP_DELEGATE);
		end_block(walk);
		return true;
	case OP_BR:
	case OP_BR_IF:
		branch(walk, take_number(code), walk->is_live);
		walk->is_live &= opcode == OP_BR_IF;
		return true;
	case OP_BR_TABLE:
		for (uint64_t left = take_number(code) + 1; left > 0 && !code->overrun; left--)
			branch(walk, take_number(code), walk->is_live);
		walk->is_live = false;
		return true;
	case OP_THROW:
		may_throw(walk);
		G_GNUC_FALLTHROUGH;
	case OP_RETHROW:
		take_number(code);
		G_GNUC_FALLTHROUGH;
	case OP_THROW_REF:
	case OP_UNREACHABLE:
	case OP_RETURN:
		walk->is_live = false;
		return true;
	case OP_CALL:
	case OP_RETURN_CALL:
		return take_call(walk, CALL_DIRECT, opcode != OP_CALL);
	case OP_CALL_INDIRECT:
	case OP_RETURN_CALL_INDIRECT:
		return take_call(walk, CALL_INDIRECT, opcode != OP_CALL_INDIRECT);
	case OP_CALL_REF:
	case OP_RETURN_CALL_REF:
		return take_call(walk, CALL_REF, opcode != OP_CALL_REF);
	case OP_SELECT_TYPED:
		if (take_number(code) != 1)
			return false;
		walk->has_gc |= skip_type(code);
		return true;
	default:
		return take_plain(walk, opcode);
	}
}

GArray *wasm_calls(const struct wasm_module *module, const struct wasm_function *function,
		   bool has_draft_gc)
{
	g_autoptr(GArray) blocks = array_new(struct block);
	g_autoptr(GArray) calls = array_new(struct wasm_call);
	struct walk walk = {function->body, module->memory_limit, blocks, calls, .is_live = true};

	for (uint64_t left = take_number(&walk.code); left > 0 && !walk.code.overrun; left--) {
		take_number(&walk.code);
		walk.has_gc |= skip_type(&walk.code);
	}
	g_array_set_size(blocks, 1); /* The body is a block too. */
	while (blocks->len > 0) {
		if (!take_instruction(&walk) || walk.code.overrun)
			return NULL;
	}
	return byte_cursor_left(&walk.code) || (walk.has_gc && has_draft_gc)
		       ? NULL
		       : g_steal_pointer(&calls);
}

bool wasm_is_call_at(const struct wasm_function *function, uint32_t offset)
{
	struct byte_cursor code = byte_cursor_at(&function->body, offset);
	uint8_t opcode = byte_cursor_take(&code, 1);

	return opcode >= OP_CALL && opcode <= OP_RETURN_CALL_REF;
}
