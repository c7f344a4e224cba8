/* Runs the interpreter beside a thread that ptrace steps, and compares the two. */
#pragma once

#include <Zydis/Zydis.h>
#include <cpuid.h>
#include <elf.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "../lookahead_builds.h"

#define XSTATE_SIZE 16384
#define MXCSR_OFFSET 24
#define XMM_OFFSET 160
#define XSTATE_HEADER_OFFSET 512

enum xstate_component {
	XSTATE_SSE = 1,
	XSTATE_YMM,
	XSTATE_MASKS = 5,
	XSTATE_ZMM,
	XSTATE_HIGH_ZMM
};

struct cpu {
	struct user_regs_struct regs;
	struct iovec extent;
	uint8_t xstate[XSTATE_SIZE];
};

/* Stepping is much faster when both sides share a CPU. */
static inline void stay_on_this_cpu(void)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(sched_getcpu(), &set);
	sched_setaffinity(0, sizeof(set), &set);
}

/* 0 if the CPU lacks the component. */
static inline unsigned xstate_offset(enum xstate_component component)
{
	static unsigned offsets[XSTATE_HIGH_ZMM + 1];
	unsigned size, unused;

	if (!offsets[XSTATE_SSE]) {
		offsets[XSTATE_SSE] = XMM_OFFSET;
		for (int i = XSTATE_YMM; i <= XSTATE_HIGH_ZMM; i++)
			__cpuid_count(0xd, i, size, offsets[i], unused, unused);
	}
	return offsets[component];
}

/* NULL if the CPU has no such byte. */
static inline uint8_t *vector_byte(struct cpu *cpu, unsigned number, unsigned byte)
{
	enum xstate_component component = number >= 16 ? XSTATE_HIGH_ZMM
					  : byte >= 32 ? XSTATE_ZMM
					  : byte >= 16 ? XSTATE_YMM
						       : XSTATE_SSE;
	unsigned width = component == XSTATE_HIGH_ZMM ? 64 : component == XSTATE_ZMM ? 32 : 16;
	unsigned offset = xstate_offset(component);

	return offset ? &cpu->xstate[offset + number % 16 * width + byte % width] : NULL;
}

static inline unsigned mask_count(void)
{
	return xstate_offset(XSTATE_MASKS) ? 8 : 0;
}

static inline uint64_t *mask_register(struct cpu *cpu, unsigned number)
{
	return (uint64_t *)(void *)&cpu->xstate[xstate_offset(XSTATE_MASKS)] + number;
}

static inline unsigned long long *general_register(struct user_regs_struct *r, unsigned number)
{
	unsigned long long *all[] = {&r->rax, &r->rcx, &r->rdx, &r->rbx, &r->rsp, &r->rbp,
				     &r->rsi, &r->rdi, &r->r8,	&r->r9,	 &r->r10, &r->r11,
				     &r->r12, &r->r13, &r->r14, &r->r15};

	return all[number];
}

static inline void read_vectors(struct cpu *cpu)
{
	cpu->extent = (struct iovec){cpu->xstate, sizeof(cpu->xstate)};
	if (ptrace(PTRACE_GETREGSET, request->tracee, NT_X86_XSTATE, &cpu->extent) != 0)
		err(1, "cannot read the vector registers");
}

static inline uint32_t *mxcsr_of(struct cpu *cpu)
{
	return (uint32_t *)(void *)&cpu->xstate[MXCSR_OFFSET];
}

static inline uint64_t float_control_of(struct cpu *cpu)
{
	return *mxcsr_of(cpu) | (uint64_t)(cpu->xstate[0] | cpu->xstate[1] << 8)
					<< X87_CONTROL_SHIFT;
}

/* The tracee runs on the tool's CPU. */
static inline void begin_at(struct lookahead *la, const struct cpu *cpu)
{
	unsigned processor, node;

	memcpy(&request->regs, &cpu->regs, sizeof(request->regs));
	request->thread_base = cpu->regs.fs_base;
	run_step(la, STEP_BEGIN, 0);
	getcpu(&processor, &node);
	la->processor = known(node << 12 | processor);
}

static inline bool decode_with_zydis(const uint8_t *bytes, ZydisDecodedInstruction *instruction)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
		&decoder, NULL, bytes, ZYDIS_MAX_INSTRUCTION_LENGTH, instruction));
}

static inline bool is_repeated(const ZydisDecodedInstruction *instruction)
{
	return instruction->meta.category == ZYDIS_CATEGORY_STRINGOP &&
	       instruction->attributes &
		       (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}

/* One whole instruction, however often it repeats. False if the trace ends at it. */
static inline bool step_interpreter(struct lookahead *la,
				    const ZydisDecodedInstruction *instruction)
{
	uint64_t ip = la->ip;

	do {
		unsigned before = la->instructions;

		run_step(la, STEP_ADVANCE, before + 1);
		if (la->instructions == before)
			return false;
	} while (la->ip == ip && is_repeated(instruction));
	return true;
}

/* The same on the CPU. Returns the signal that stopped it. */
static inline int step_cpu(struct cpu *cpu, const ZydisDecodedInstruction *instruction)
{
	uint64_t ip = cpu->regs.rip;
	int status;

	do {
		ptrace(PTRACE_SINGLESTEP, request->tracee, NULL, 0);
		if (waitpid(request->tracee, &status, __WALL) != request->tracee ||
		    !WIFSTOPPED(status))
			errx(1, "the program ended");
		ptrace(PTRACE_GETREGS, request->tracee, NULL, &cpu->regs);
	} while (WSTOPSIG(status) == SIGTRAP && cpu->regs.rip == ip && is_repeated(instruction));
	return WSTOPSIG(status);
}

static inline bool reads_clock(const ZydisDecodedInstruction *instruction)
{
	return instruction->mnemonic == ZYDIS_MNEMONIC_RDTSC ||
	       instruction->mnemonic == ZYDIS_MNEMONIC_RDTSCP;
}

/* Both, with the interpreter first, unless it needs the CPU's reading. False if either stops. */
static inline bool step_both(struct lookahead *la, struct cpu *cpu,
			     const ZydisDecodedInstruction *instruction)
{
	if (!reads_clock(instruction))
		return step_interpreter(la, instruction) && step_cpu(cpu, instruction) == SIGTRAP;
	if (step_cpu(cpu, instruction) != SIGTRAP)
		return false;
	la->clock = known((cpu->regs.rdx << 32 | cpu->regs.rax) - la->instructions - 1);
	return step_interpreter(la, instruction);
}

/* These return what differs, or NULL. Unknown bits are not compared. */
static inline const char *compare_registers(struct lookahead *la, struct cpu *cpu)
{
	struct value flags = read_rflags(la);

	if (la->ip != cpu->regs.rip)
		return "the next instruction";
	for (unsigned i = 0; i < 16; i++) {
		if ((la->registers[i].bits ^ *general_register(&cpu->regs, i)) &
		    ~la->registers[i].unknown)
			return "a general register";
	}
	return (flags.bits ^ cpu->regs.eflags) & ~flags.unknown ? "a flag" : NULL;
}

static inline const char *compare_vectors(const struct lookahead *la, struct cpu *cpu)
{
	read_vectors(cpu);
	for (unsigned i = 0; i < 32; i++) {
		for (uint64_t rest = ~la->vectors[i].unknown; rest; rest &= rest - 1) {
			unsigned byte = __builtin_ctzll(rest);
			const uint8_t *real = vector_byte(cpu, i, byte);

			if (real && *real != la->vectors[i].bytes[byte])
				return "a vector register";
		}
	}
	for (unsigned i = 0; i < mask_count(); i++) {
		if ((la->masks[i].bits ^ *mask_register(cpu, i)) & ~la->masks[i].unknown)
			return "a mask register";
	}
	return NULL;
}

static inline const char *compare_line(const struct memory *memory, unsigned line)
{
	uint8_t real[LINE_SIZE];

	if (!read_target(real, LINE_SIZE, memory->lines[line].start))
		return NULL;
	for (unsigned i = 0, at = line * LINE_SIZE; i < LINE_SIZE; i++, at++) {
		if (memory->pool[at] != real[i] && !(memory->unknown[at / 8] >> at % 8 & 1))
			return "memory";
	}
	return NULL;
}

static inline const char *compare_memory(const struct lookahead *la)
{
	const char *difference = NULL;

	for (unsigned line = 0; line < la->memory.used && !difference; line++)
		difference = compare_line(&la->memory, line);
	return difference;
}

/* After one instruction, which lay at `ip`, with `records` branch records before it. */
static inline const char *compare_record(const struct lookahead *la, uint64_t ip, unsigned records,
					 const ZydisDecodedInstruction *instruction)
{
	const struct branch_record *record = &la->records[records];
	bool is_direct = instruction->raw.imm[0].is_relative;
	enum branch_kind kind = BRANCH_CONDITIONAL;

	if (instruction->mnemonic == ZYDIS_MNEMONIC_CALL)
		kind = is_direct ? BRANCH_CALL : BRANCH_INDIRECT_CALL;
	else if (instruction->mnemonic == ZYDIS_MNEMONIC_JMP)
		kind = is_direct ? BRANCH_JUMP : BRANCH_INDIRECT_JUMP;
	else if (instruction->mnemonic == ZYDIS_MNEMONIC_RET)
		kind = BRANCH_RETURN;
	if (la->record_count == records)
		return la->ip == ip + instruction->length && kind == BRANCH_CONDITIONAL
			       ? NULL
			       : "the length, or a missing branch record";
	return la->record_count == records + 1 && record->from == ip && record->to == la->ip &&
			       record->kind == kind && (is_direct || kind != BRANCH_CONDITIONAL)
		       ? NULL
		       : "a branch record";
}

static inline void report_difference(const char *difference, const uint8_t *bytes,
				     const ZydisDecodedInstruction *instruction)
{
	fprintf(stderr, "wrong: %s, after %s (", difference,
		ZydisMnemonicGetString(instruction->mnemonic));
	for (unsigned i = 0; i < instruction->length; i++)
		fprintf(stderr, "%02x", bytes[i]);
	fputs(")\n", stderr);
}
