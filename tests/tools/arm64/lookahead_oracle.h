/* Compares what a trace knows with the state of an emulated CPU. Each check names a difference. */
#pragma once

#include "../lookahead_builds.h"
#include "tests/programs/arm64/cases.h"

#define NOP 0xd503201f

/* The return addresses that the CPU has signed. A trace holds them without their signatures. */
static GHashTable *signed_addresses;

static inline void begin_at(struct lookahead *la, const struct cpu *cpu, uint64_t thread_base)
{
	memcpy(request->regs.regs, cpu->x, sizeof(request->regs.regs));
	request->regs.sp = cpu->x[STACK_POINTER];
	request->regs.pc = cpu->pc;
	request->regs.pstate = cpu->pstate;
	request->thread_base = thread_base;
	run_step(la, STEP_BEGIN, 0);
}

static inline bool agrees(const struct lookahead *la, struct value value, uint64_t real)
{
	if (signed_addresses && value.bits == (real & ~la->signature_mask) &&
	    g_hash_table_contains(signed_addresses, (void *)real))
		return true;
	return !((value.bits ^ real) & ~value.unknown);
}

static inline const char *describe(const char *what, uint64_t which, struct value value,
				   uint64_t real)
{
	static char text[200];

	snprintf(text, sizeof(text), "%s %#lx is %#llx, with %#llx unknown, and should be %#lx",
		 what, which, value.bits, value.unknown, real);
	return text;
}

static inline const char *compare_registers(const struct lookahead *la, const struct cpu *cpu)
{
	if (la->ip != cpu->pc)
		return describe("pc", 0, known(la->ip), cpu->pc);
	for (int i = 0; i < GENERAL_REGISTERS; i++) {
		if (!agrees(la, la->registers[i], cpu->x[i]))
			return describe("register", i, la->registers[i], cpu->x[i]);
		if (!la->registers[i].unknown != !(la->unknown_registers >> i & 1))
			return "the summary of unknown registers";
	}
	if (la->registers[ZERO].bits | la->registers[ZERO].unknown)
		return "the zero register";
	if (!agrees(la, read_nzcv(la), cpu->pstate >> NZCV_SHIFT & 15))
		return describe("nzcv", 0, read_nzcv(la), cpu->pstate >> NZCV_SHIFT);
	return NULL;
}

/* Every line that the trace holds, against what read_target() gives now. */
static inline const char *compare_memory(const struct lookahead *la)
{
	for (unsigned line = 0; line < la->memory.used; line++) {
		uint64_t start = la->memory.lines[line].start, real[LINE_SIZE / 8];

		if (!read_target(real, sizeof(real), start))
			continue;
		for (unsigned i = 0; i < LINE_SIZE / 8; i++) {
			unsigned position = line * LINE_SIZE + 8 * i;
			struct value word = {*(const unaligned_u64 *)&la->memory.pool[position],
					     bits_to_bytes(la->memory.unknown[position / 8])};

			if (!agrees(la, word, real[i]))
				return describe("the word at", start + 8 * i, word, real[i]);
		}
	}
	return NULL;
}

static inline enum branch_kind kind_of_branch(uint32_t word)
{
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000)
		return BRANCH_CONDITIONAL;
	if ((word & 0x7c000000) == 0x14000000)
		return word >> 31 ? BRANCH_CALL : BRANCH_JUMP;
	if ((word & 0xfe000000) != 0xd6000000)
		return BRANCH_NONE;
	return word >> 22 & 1	? BRANCH_RETURN
	       : word >> 21 & 1 ? BRANCH_INDIRECT_CALL
				: BRANCH_INDIRECT_JUMP;
}

/* The CPU ran `word` at `from` and went on at `to`. The trace had `before` records until then. */
static inline const char *compare_record(const struct lookahead *la, unsigned before, uint32_t word,
					 uint64_t from, uint64_t to)
{
	const struct branch_record *record = &la->records[before];
	enum branch_kind kind = kind_of_branch(word);

	if (la->record_count == before)
		return to == from + INSTRUCTION_SIZE && kind <= BRANCH_CONDITIONAL
			       ? NULL
			       : "a missing branch";
	if (la->record_count != before + 1 || !kind || record->from != from || record->to != to ||
	    record->kind != kind)
		return "a branch";
	return NULL;
}
