#include <elf.h>

#include "machine/x86/operations.h"

#define PLT_ALIGNMENT 8

static uint64_t plt_entry(const struct machine_code *code G_GNUC_UNUSED, uint64_t section,
			  uint64_t jump)
{
	return jump - (jump - section) % PLT_ALIGNMENT;
}

const struct machine machine_x86 = {
	.name = "x86-64",
	.elf_machine = EM_X86_64,
	.longest_instruction = 15,
	.relocations = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_RELATIVE,
			R_X86_64_IRELATIVE},
	.stack_pointer_column = 7,
	.pushed_by_call = sizeof(uint64_t),
	.decode = x86_decode,
	.text = x86_text,
	.shape = x86_shape,
	.jump_shape = x86_jump_shape,
	.plt_entry = plt_entry,
	.effects = &x86_effects,
	.frames = &x86_frames,
};
