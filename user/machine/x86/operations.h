/* The operations that this folder's files give to its struct machine. */
#pragma once

#include "machine/effects.h"
#include "machine/frames.h"
#include "machine/machine.h"

bool x86_decode(const struct machine_code *code, uint64_t address, struct instruction *instruction);
char *x86_text(const struct machine_code *code, const struct instruction *instruction);
struct shape x86_shape(const struct machine_code *code, uint64_t address);
struct jump_shape x86_jump_shape(const struct machine_code *code, const struct instruction *first,
				 const struct instruction *jump);

void x86_stack_step(struct stack_state *state, const struct machine_code *code,
		    const struct instruction *instruction);
struct frame_rule x86_stack_rule(const struct stack_state *state);

extern const struct machine_effects x86_effects;
extern const struct machine_frames x86_frames;
