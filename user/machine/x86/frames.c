#include <dwarf.h>

#include "machine/dwarf_frame.h"
#include "machine/x86/operations.h"

/* As DWARF numbers them. */
#define REGISTER_BP 6
#define REGISTER_SP 7
#define REGISTER_RETURN_ADDRESS 16

/* 0 unless `bytes` is from 1 to `most` whole words. */
static uint32_t in_words(uint64_t bytes, uint32_t most)
{
	return bytes % STACK_WORD == 0 && bytes / STACK_WORD <= most ? bytes / STACK_WORD : 0;
}

/* As OpenSSL's assembly does when it aligns the stack. */
static bool keeps_sp_on_stack(const Dwarf_Op *end, size_t count)
{
	return count == 3 && end[0].atom == DW_OP_breg7 && end[1].atom == DW_OP_deref &&
	       end[2].atom == DW_OP_plus_uconst && end[2].number == STACK_WORD &&
	       in_words(end->number, MAX_FRAME_WORDS) * STACK_WORD == end->number;
}

static struct frame_rule translate(Dwarf_Frame *frame)
{
	const struct frame_rule unknown = {.kind = FRAME_UNKNOWN};
	struct register_place return_address = dwarf_register_place(frame, REGISTER_RETURN_ADDRESS);
	struct register_place bp = dwarf_register_place(frame, REGISTER_BP);
	Dwarf_Op *end;
	size_t count;

	if (return_address.kind == PLACE_UNDEFINED || return_address.kind == PLACE_UNCHANGED)
		return (struct frame_rule){.kind = FRAME_OUTERMOST};
	if (return_address.below_end != STACK_WORD || dwarf_frame_cfa(frame, &end, &count) != 0)
		return unknown;

	struct frame_rule rule = {.saved = in_words(bp.below_end, MAX_BP_WORDS)};
	bool is_bp_known = bp.kind == PLACE_UNDEFINED || bp.kind == PLACE_UNCHANGED || rule.saved;
	if (is_bp_known && keeps_sp_on_stack(end, count)) {
		rule.kind = FRAME_SAVED_SP;
		rule.frame_words = end->number / STACK_WORD;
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
	uint32_t words = in_words(depth + STACK_WORD, MAX_FRAME_WORDS);

	return (struct frame_rule){.frame_words = words,
				   .kind = words ? FRAME_ABOVE_SP : FRAME_UNKNOWN};
}

const struct machine_frames x86_frames = {
	.return_address_column = REGISTER_RETURN_ADDRESS,
	.frame_pointer_rule = X86_FRAME_POINTER_RULE,
	.rule_of_dwarf = translate,
	.rule_of_depth = rule_of_depth,
	.step = x86_stack_step,
	.rule_of_state = x86_stack_rule,
};
