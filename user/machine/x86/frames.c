#include <dwarf.h>

#include "machine/x86/operations.h"

#define WORD 8

/* As DWARF numbers them. */
#define REGISTER_BP 6
#define REGISTER_SP 7
#define REGISTER_RETURN_ADDRESS 16

struct register_rule {
	Dwarf_Op storage[3];
	Dwarf_Op *operations;
	size_t count; /* 0 if the register was not saved. */
};

static bool read_register_rule(Dwarf_Frame *frame, int number, struct register_rule *rule)
{
	return dwarf_frame_register(frame, number, rule->storage, &rule->operations,
				    &rule->count) == 0;
}

/* 0 unless `bytes` is from 1 to `most` whole words. */
static uint32_t in_words(uint64_t bytes, uint32_t most)
{
	return bytes % WORD == 0 && bytes / WORD <= most ? bytes / WORD : 0;
}

/* How far below the frame's end the register is saved; 0 if it is elsewhere. */
static uint32_t words_below_end(const struct register_rule *rule)
{
	return rule->count == 2 && rule->operations[0].atom == DW_OP_call_frame_cfa &&
			       rule->operations[1].atom == DW_OP_plus_uconst
		       ? in_words(-rule->operations[1].number, MAX_BP_WORDS)
		       : 0;
}

/* As OpenSSL's assembly does when it aligns the stack. */
static bool keeps_sp_on_stack(const Dwarf_Op *end, size_t count)
{
	return count == 3 && end[0].atom == DW_OP_breg7 && end[1].atom == DW_OP_deref &&
	       end[2].atom == DW_OP_plus_uconst && end[2].number == WORD &&
	       in_words(end->number, MAX_FRAME_WORDS) * WORD == end->number;
}

static struct frame_rule translate(Dwarf_Frame *frame)
{
	const struct frame_rule unknown = {.kind = FRAME_UNKNOWN};
	struct register_rule return_address, bp;
	Dwarf_Op *end;
	size_t count;

	if (!read_register_rule(frame, REGISTER_RETURN_ADDRESS, &return_address))
		return unknown;
	if (return_address.count == 0)
		return (struct frame_rule){.kind = FRAME_OUTERMOST};
	if (words_below_end(&return_address) != 1 || !read_register_rule(frame, REGISTER_BP, &bp) ||
	    dwarf_frame_cfa(frame, &end, &count) != 0)
		return unknown;

	struct frame_rule rule = {.bp_words = words_below_end(&bp)};
	bool is_bp_known = bp.count == 0 || rule.bp_words;
	if (is_bp_known && keeps_sp_on_stack(end, count)) {
		rule.kind = FRAME_SAVED_SP;
		rule.frame_words = end->number / WORD;
		return rule;
	}
	if (count == 2 && end[0].atom == DW_OP_breg6 && end[1].atom == DW_OP_deref) {
		rule.kind = FRAME_REALIGNED;
		rule.frame_words = in_words(-end->number, MAX_FRAME_WORDS);
	} else if (count == 1 && end->atom == DW_OP_bregx && is_bp_known &&
		   (end->number == REGISTER_SP || end->number == REGISTER_BP)) {
		rule.kind = end->number == REGISTER_SP ? FRAME_ABOVE_SP : FRAME_ABOVE_BP;
		rule.frame_words = in_words(end->number2, MAX_FRAME_WORDS);
	}
	return rule.frame_words ? rule : unknown;
}

static struct frame_rule rule_of_depth(uint64_t depth)
{
	uint32_t words = in_words(depth + WORD, MAX_FRAME_WORDS);

	return (struct frame_rule){.frame_words = words,
				   .kind = words ? FRAME_ABOVE_SP : FRAME_UNKNOWN};
}

const struct machine_frames x86_frames = {
	.return_address_column = REGISTER_RETURN_ADDRESS,
	.rule_of_dwarf = translate,
	.rule_of_depth = rule_of_depth,
	.step = x86_stack_step,
	.rule_of_state = x86_stack_rule,
};
