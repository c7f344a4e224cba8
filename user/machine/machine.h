/*
 * The machines whose code bpfprof can read. All are compiled in, and a file's ELF header chooses
 * one, so a profile from one kind of server can be used on another.
 */
#pragma once

#include "machine/instruction.h"
#include "machine/jump_shape.h"
#include "machine/shape.h"

struct machine_effects;
struct machine_frames;

/* The numbers of the dynamic relocations that fill in the address of a function. */
struct relocation_types {
	uint32_t jump_slot, global_data, relative, indirect_relative;
};

struct machine {
	const char *name; /* As people read it in messages and reports. */
	uint16_t elf_machine;
	uint8_t longest_instruction;
	/* How many bytes before an instruction `decode` reads, to find the address that it uses. */
	uint8_t look_back;
	struct relocation_types relocations;

	/* False if the bytes there are no instruction. */
	bool (*decode)(const struct machine_code *code, uint64_t address,
		       struct instruction *instruction);
	/* Disassembly, to be freed with g_free(). NULL if the bytes there are no instruction. */
	char *(*text)(const struct machine_code *code, uint64_t address);
	struct shape (*shape)(const struct machine_code *code, uint64_t address);
	/* Looks at the instructions from `first`, after which there is no label, up to `jump`. */
	struct jump_shape (*jump_shape)(const struct machine_code *code,
					const struct instruction *first,
					const struct instruction *jump);

	const struct machine_effects *effects;
	const struct machine_frames *frames;
};

extern const struct machine machine_x86, machine_arm64;

/* The one that this program runs on. Its host/ folder defines it. */
extern const struct machine *const host_machine;

/* By the e_machine of an ELF header. NULL if it is not one of ours. */
const struct machine *machine_of_elf(uint32_t elf_machine);
