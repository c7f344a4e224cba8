#include <elf.h>

#include "machine/arm64/operations.h"
#include "machine/arm64/word.h"

const struct machine machine_arm64 = {
	.name = "arm64",
	.elf_machine = EM_AARCH64,
	.longest_instruction = A64_LENGTH,
	.look_back = A64_LOOK_BACK * A64_LENGTH,
	.relocations = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_RELATIVE,
			R_AARCH64_IRELATIVE},
	.stack_pointer_column = A64_SP,
	.has_mapping_symbols = true,
	.decode = arm64_decode,
	.text = arm64_text,
	.shape = arm64_shape,
	.jump_shape = arm64_jump_shape,
	.plt_entry = arm64_plt_entry,
	.find_switches = arm64_find_switches,
	.find_veneer = arm64_find_veneer,
	.effects = &arm64_effects,
	.frames = &arm64_frames,
};
