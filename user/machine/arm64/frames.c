/* Makes the unwinder's rules for arm64, from call-frame tables and from traced instructions. */
#include "machine/arm64/moves.h"
#include "machine/arm64/operations.h"
#include "machine/dwarf_frame.h"

#define UNKNOWN_RULE ((struct frame_rule){.kind = FRAME_UNKNOWN})
#define MAX_FRAME_BYTES ((int64_t)MAX_FRAME_WORDS * STACK_WORD)

/*
 * The frame ends `size` bytes above the stack pointer or the frame pointer. The caller's registers
 * are saved so many bytes below that end, or are still in place if that is 0.
 */
static struct frame_rule make_rule(bool is_above_fp, uint64_t size, uint64_t fp_below,
				   uint64_t link_below)
{
	uint64_t below = link_below ?: fp_below ? fp_below - STACK_WORD : size;
	/* GCC saves the pair at the bottom of a frame, and clang near the top. */
	bool is_from_end = !is_above_fp && below / STACK_WORD <= SAVED_POSITION_MASK;
	uint64_t position = (is_from_end ? below : size - below) / STACK_WORD;

	/* A size of 0 above the frame pointer is kept for ARM64_FRAME_POINTER_RULE. */
	if (size > MAX_FRAME_BYTES || (size | below) % STACK_WORD || (is_above_fp && size == 0) ||
	    position > SAVED_POSITION_MASK || (fp_below && fp_below != below + STACK_WORD))
		return UNKNOWN_RULE;
	return (struct frame_rule){
		.frame_words = size / STACK_WORD,
		.saved = position | (fp_below ? SAVED_FRAME_POINTER : 0) |
			 (link_below ? SAVED_RETURN_ADDRESS : 0),
		.kind = is_above_fp   ? FRAME_ABOVE_BP
			: is_from_end ? FRAME_ABOVE_SP
				      : FRAME_ABOVE_SAVED,
	};
}

/* It ignores whether the return address is signed, since BPF strips every one. */
static struct frame_rule rule_of_dwarf(Dwarf_Frame *frame)
{
	struct register_place link = dwarf_register_place(frame, A64_LINK_REGISTER);
	struct register_place fp = dwarf_register_place(frame, A64_FRAME_POINTER);
	unsigned base;
	uint64_t size;

	if (link.kind == PLACE_UNDEFINED)
		return (struct frame_rule){.kind = FRAME_OUTERMOST};
	if (link.kind == PLACE_ELSEWHERE || fp.kind == PLACE_ELSEWHERE ||
	    !dwarf_frame_end(frame, &base, &size) || (base != A64_SP && base != A64_FRAME_POINTER))
		return UNKNOWN_RULE;
	return make_rule(base == A64_FRAME_POINTER, size, fp.below_end, link.below_end);
}

/* A Go function that has a frame keeps its return address at the bottom. */
static struct frame_rule rule_of_depth(uint64_t depth)
{
	return make_rule(false, depth, 0, depth);
}

static struct frame_rule rule_of_state(const struct stack_state *state)
{
	uint64_t fp_below = state->saved > 0 ? state->saved : 0;
	uint64_t link_below = state->saved_link > 0 ? state->saved_link : 0;
	struct frame_rule rule = UNKNOWN_RULE;

	if (state->has_no_frame)
		return (struct frame_rule){.kind = FRAME_OUTERMOST};
	if (state->has_lost_link)
		return rule;
	if (state->depth >= 0)
		rule = make_rule(false, state->depth, fp_below, link_below);
	if (rule.kind == FRAME_UNKNOWN && state->frame >= 0)
		rule = make_rule(true, state->frame, fp_below, link_below);
	return rule;
}

/* The depth of the address that is `offset` bytes above where a register points. */
static int32_t depth_at(const struct stack_state *state, unsigned base, int64_t offset)
{
	int32_t depth = base == A64_SP		    ? state->depth
			: base == A64_FRAME_POINTER ? state->frame
						    : -1;

	return depth >= 0 && offset <= depth && depth - offset < MAX_FRAME_BYTES ? depth - offset
										 : -1;
}

/* Notes where the caller's frame pointer and the return address are saved, or taken back from. */
static void follow_access(struct stack_state *state, unsigned base, const struct a64_access *access)
{
	for (unsigned i = 0; i < 2; i++) {
		int32_t depth = depth_at(state, base, access->offset + i * (int64_t)STACK_WORD);
		int32_t *saved = access->registers[i] == A64_FRAME_POINTER   ? &state->saved
				 : access->registers[i] == A64_LINK_REGISTER ? &state->saved_link
									     : NULL;

		if (saved && access->is_load && *saved == depth)
			*saved = -1;
		else if (saved && !access->is_load && *saved < 0)
			*saved = depth;
	}
}

static bool is_zeroing(uint32_t word)
{
	return a64_is(word, 0x7fffffe0, 0x52800000) || a64_is(word, 0x7fffffe0, 0x2a1f03e0);
}

static void step(struct stack_state *state, const struct machine_code *code,
		 const struct instruction *instruction)
{
	struct a64_access access;
	int32_t result = -1, new_base = -1;
	int64_t addend;
	uint32_t word;

	if (!a64_word_at(code, instruction->address, &word) || a64_signs_or_strips_link(word))
		return;

	uint32_t written = a64_written_registers(word);
	state->has_lost_link |= written >> A64_LINK_REGISTER & 1 && state->saved_link < 0;
	if (a64_decode_access(word, &access)) {
		new_base = depth_at(state, a64_rn(word), access.writeback);
		follow_access(state, a64_rn(word), &access);
	} else if (a64_adds_constant(word, &addend)) {
		new_base = result = depth_at(state, a64_rn(word), addend);
	}
	if (written >> A64_SP & 1)
		state->depth = new_base;
	if (written >> A64_FRAME_POINTER & 1) {
		state->frame = result;
		state->has_no_frame = state->saved < 0 && is_zeroing(word);
	}
}

const struct machine_frames arm64_frames = {
	.return_address_column = A64_LINK_REGISTER,
	.frame_pointer_rule = ARM64_FRAME_POINTER_RULE,
	.tables_may_omit_epilogues = true,
	.rule_of_dwarf = rule_of_dwarf,
	.rule_of_depth = rule_of_depth,
	.step = step,
	.rule_of_state = rule_of_state,
};
