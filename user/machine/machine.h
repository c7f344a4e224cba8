/*
 * The machines whose code bpfprof can read. All are compiled in, and a file's ELF header chooses
 * one, so a profile from one kind of server can be used on another.
 */
#pragma once

#include <glib.h>

#include "machine/instruction.h"
#include "machine/jump_shape.h"
#include "machine/shape.h"

struct machine_effects;
struct machine_frames;

/* The numbers of the dynamic relocations that fill in the address of a function. */
struct relocation_types {
	uint32_t jump_slot, global_data, relative, indirect_relative;
};

/* Code that a linker puts between a branch and a target that is out of the branch's reach. */
struct veneer {
	uint64_t address, target;
	bool is_plain_jump; /* Ordinary code looks the same, so only its place can tell. */
};

struct machine {
	const char *name; /* As people read it in messages and reports. */
	uint16_t elf_machine;
	uint8_t longest_instruction;
	/* How many bytes before an instruction `decode` reads, to find the address that it uses. */
	uint8_t look_back;
	struct relocation_types relocations;
	/* DWARF's number for the stack pointer, and how many bytes a call itself pushes. */
	uint8_t stack_pointer_column, pushed_by_call;
	bool has_mapping_symbols; /* $x and $d mark where code and data begin. */

	/* False if the bytes there are no instruction. */
	bool (*decode)(const struct machine_code *code, uint64_t address,
		       struct instruction *instruction);
	/* Disassembly, to be freed with g_free(). */
	char *(*text)(const struct machine_code *code, const struct instruction *instruction);
	struct shape (*shape)(const struct machine_code *code, uint64_t address);
	/* Looks at the instructions from `first`, after which there is no label, up to `jump`. */
	struct jump_shape (*jump_shape)(const struct machine_code *code,
					const struct instruction *first,
					const struct instruction *jump);
	/* Where the PLT entry begins that ends with this jump. */
	uint64_t (*plt_entry)(const struct machine_code *code, uint64_t section, uint64_t jump);

	/* The next two are NULL for a machine that has no such thing. */
	/*
	 * Appends a struct switch_form for each of a function's jumps through a table whose entries
	 * are too small to be recognized by their content.
	 */
	void (*find_switches)(const struct machine_code *code, GArray *instructions, GArray *forms);
	/* Whether the instruction at `address` belongs to a veneer. */
	bool (*find_veneer)(const struct machine_code *code, uint64_t address,
			    struct veneer *veneer);

	const struct machine_effects *effects;
	const struct machine_frames *frames;
};

extern const struct machine machine_x86, machine_arm64;

/* The one that this program runs on. Its host/ folder defines it. */
extern const struct machine *const host_machine;

/* By the e_machine of an ELF header. NULL if it is not one of ours. */
const struct machine *machine_of_elf(uint32_t elf_machine);
