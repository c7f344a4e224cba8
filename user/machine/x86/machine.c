#include <elf.h>

#include "machine/x86/operations.h"

const struct machine machine_x86 = {
	.name = "x86-64",
	.elf_machine = EM_X86_64,
	.longest_instruction = 15,
	.relocations = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_RELATIVE,
			R_X86_64_IRELATIVE},
	.decode = x86_decode,
	.text = x86_text,
	.shape = x86_shape,
	.jump_shape = x86_jump_shape,
	.effects = &x86_effects,
	.frames = &x86_frames,
};
