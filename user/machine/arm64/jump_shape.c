/* Recognizes the instructions with which compilers jump through a table. */
#include "base/array.h"
#include "machine/arm64/operations.h"
#include "machine/arm64/values.h"
#include "machine/arm64/word.h"

#define CONDITION_CARRY_SET 2
#define CONDITION_HIGHER 8

/* How far a dispatch, or the check of its index, may be spread out. */
#define MOST_INSTRUCTIONS_BACK 32

/* `add Xd, Xn, Xm, lsl #n`, or `add Xd, Xn, Wm, sxtb #n` and its like. */
static bool is_sum(uint32_t word)
{
	return a64_is(word, 0xffc00000, 0x8b000000);
}

/* `ldr Rt, [Xn, Rm]` of any size, with or without extension. */
static bool is_indexed_load(uint32_t word)
{
	return a64_is(word, 0x3f200c00, 0x38200800) && a64_bits(word, 23, 22);
}

/* Older versions of LLVM write no unwind rules for an epilogue, so the code has to tell. */
static bool holds_epilogue(const struct machine_code *code, const struct instruction *first,
			   const struct instruction *jump)
{
	const uint32_t restored = UINT32_C(1) << A64_SP | UINT32_C(1) << A64_LINK_REGISTER;
	uint32_t written = 0;

	for (const struct instruction *at = jump; at > first && !instruction_is_call(--at);) {
		uint32_t word = a64_word_of(code, at);

		if (a64_rn(word) == A64_SP)
			written |= a64_written_registers(word);
	}
	return (written & restored) == restored;
}

struct jump_shape arm64_jump_shape(const struct machine_code *code, const struct instruction *first,
				   const struct instruction *jump)
{
	unsigned number = a64_rn(a64_word_of(code, jump));

	first = jump - MIN(jump - first, MOST_INSTRUCTIONS_BACK);
	for (const struct instruction *at = jump; at > first && !instruction_is_call(--at);) {
		uint32_t word = a64_word_of(code, at);

		if (!(a64_written_registers(word) >> number & 1))
			continue;
		if (is_sum(word))
			return (struct jump_shape){JUMP_BY_RELATIVE_TABLE, 0};
		break;
	}
	return (struct jump_shape){
		holds_epilogue(code, first, jump) ? JUMP_AFTER_EPILOGUE : JUMP_BY_POINTER, 0};
}

static bool may_set_flags(uint32_t word)
{
	bool is_logical =
		a64_is(word, 0x1f000000, 0x0a000000) || a64_is(word, 0x1f800000, 0x12000000);

	if (is_logical)
		return a64_bits(word, 30, 29) == 3;
	if (a64_is(word, 0x1f000000, 0x11000000) || a64_is(word, 0x0e000000, 0x0a000000))
		return a64_bit(word, 29);
	/* What is left of the integer instructions, loads and stores, and nop, leave them alone. */
	return !a64_is(word, 0x1c000000, 0x10000000) && !a64_is(word, 0x0a000000, 0x08000000) &&
	       word != A64_NOP;
}

/* `mov`, or an `and` with a constant. The result is at most the source. */
static bool narrows(uint32_t word, unsigned *source)
{
	*source = a64_is_move(word) ? a64_rm(word) : a64_rn(word);
	return a64_is_move(word) || a64_is(word, 0x7f800000, 0x12000000);
}

/*
 * How many values the index can have at `load`, by a `cmp` and a branch on the only way there.
 * A compiler leaves that check out if no other value can occur.
 */
static uint64_t bound_of_index(const struct a64_function *function, const struct instruction *load)
{
	unsigned index = a64_rm(a64_word_of(function->code, load)), compared = A64_ZERO;
	const struct instruction *at = load, *before;
	int extra = -1; /* 1 if the limit itself passes the branch, and 0 if it does not. */
	uint64_t bound = UINT64_MAX;

	for (int i = 0;
	     i < MOST_INSTRUCTIONS_BACK && (before = a64_only_predecessor(function, at)) &&
	     !instruction_is_call(before);
	     i++, at = before) {
		uint32_t word = a64_word_of(function->code, before),
			 written = a64_written_registers(word);

		if (a64_is(word, 0xff000010, 0x54000000)) {
			/* The condition under which control does not come here. */
			unsigned away = a64_bits(word, 3, 0) ^ (before + 1 != at);

			if (away == CONDITION_HIGHER || away == CONDITION_CARRY_SET)
				extra = away == CONDITION_HIGHER;
		} else if (extra >= 0 && a64_is(word, 0x7fc0001f, 0x7100001f)) {
			compared = a64_rn(word);
			bound = a64_bits(word, 21, 10) + extra;
			extra = -1;
		} else if (before->transfer == TRANSFER_NONE && may_set_flags(word)) {
			extra = -1;
		}
		if (written >> compared & 1)
			compared = A64_ZERO;
		/* Before the comparison, only a plain copy keeps the two equal. */
		if (written >> index & 1 &&
		    ((compared != A64_ZERO && !a64_is_move(word)) || !narrows(word, &index)))
			break;
		if (compared == index && index != A64_ZERO)
			return bound;
	}
	return UINT64_MAX;
}

static bool read_load(struct a64_function *function, const struct instruction *load,
		      struct switch_form *form)
{
	uint32_t word = load ? a64_word_of(function->code, load) : 0;

	if (!is_indexed_load(word) || !a64_constant_in(function, load, a64_rn(word), &form->table))
		return false;
	form->entry_size = 1 << a64_bits(word, 31, 30);
	form->is_signed = a64_bit(word, 23);
	form->most_entries = bound_of_index(function, load);
	return true;
}

static bool read_sum(struct a64_function *function, const struct instruction *sum, unsigned base,
		     unsigned entry, struct switch_form *form)
{
	uint32_t word = a64_word_of(function->code, sum);
	bool extends = a64_bit(word, 21);

	if (!read_load(function, a64_writer(function, sum, entry), form) ||
	    form->entry_size == sizeof(uint64_t) ||
	    !a64_constant_in(function, sum, base, &form->base))
		return false;
	form->shift = a64_bits(word, extends ? 12 : 15, 10);
	form->is_signed |= extends && a64_bit(word, 15);
	return true;
}

static bool read_switch(struct a64_function *function, const struct instruction *jump,
			struct switch_form *form)
{
	const struct instruction *writer =
		a64_writer(function, jump, a64_rn(a64_word_of(function->code, jump)));
	uint32_t word = writer ? a64_word_of(function->code, writer) : 0;

	*form = (struct switch_form){.jump = jump->address};
	if (!is_sum(word))
		return read_load(function, writer, form) && form->entry_size == sizeof(uint64_t);
	/* A sum that neither shifts nor extends can have its terms in either order. */
	return read_sum(function, writer, a64_rn(word), a64_rm(word), form) ||
	       (a64_is(word, 0x0020fc00, 0) &&
		read_sum(function, writer, a64_rm(word), a64_rn(word), form));
}

void arm64_find_switches(const struct machine_code *code, GArray *instructions, GArray *forms)
{
	owned(a64_function) function = NULL;
	struct switch_form form;

	array_for_each(const struct instruction, jump, instructions) {
		if (jump->transfer != TRANSFER_INDIRECT_JUMP)
			continue;
		function = function ?: a64_function_new(code, instructions);
		if (read_switch(function, jump, &form))
			g_array_append_val(forms, form);
	}
}
