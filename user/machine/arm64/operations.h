/* The operations that this folder's files give to its struct machine. */
#pragma once

#include "machine/effects.h"
#include "machine/frames.h"
#include "machine/machine.h"

bool arm64_decode(const struct machine_code *code, uint64_t address,
		  struct instruction *instruction);
char *arm64_text(const struct machine_code *code, const struct instruction *instruction);
struct shape arm64_shape(const struct machine_code *code, uint64_t address);
struct jump_shape arm64_jump_shape(const struct machine_code *code, const struct instruction *first,
				   const struct instruction *jump);
void arm64_find_switches(const struct machine_code *code, GArray *instructions, GArray *forms);
uint64_t arm64_plt_entry(const struct machine_code *code, uint64_t section, uint64_t jump);
bool arm64_find_veneer(const struct machine_code *code, uint64_t address, struct veneer *veneer);

enum probe_cost arm64_probe_cost(uint32_t word);

extern const struct machine_effects arm64_effects;
extern const struct machine_frames arm64_frames;
