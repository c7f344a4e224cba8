/*
 * lookahead_random BUILD SEED ROUNDS: tries every opcode of every encoding, with random operands,
 * on the interpreter and on the CPU. Prints the mnemonics that both ran, again after "known:" if a
 * whole result was known, and fails on any difference.
 */
#include <stdlib.h>

#include "lookahead_oracle.h"

#define CODE ((uint8_t *)0x20000000)
#define DATA ((uint8_t *)0x20010000)
#define DATA_SIZE 8192
#define ARENA_SIZE (DATA - CODE + DATA_SIZE)
#define ARITHMETIC_RFLAGS 0x8d5
#define TRIES_FOR_A_VALID_FORM 6

static struct lookahead *la;
static struct cpu initial, cpu;
static bool was_compared[ZYDIS_MNEMONIC_MAX_VALUE + 1], was_known[ZYDIS_MNEMONIC_MAX_VALUE + 1];
static unsigned long compared, differences;

static unsigned below(unsigned limit)
{
	return g_random_int() % limit;
}

/* Plain random numbers would hardly ever be equal, zero or about to overflow. */
static uint64_t random_word(void)
{
	uint64_t word = (uint64_t)g_random_int() << 32 | g_random_int();

	switch (below(7)) {
	case 0:
		return word % 70;
	case 1:
		return (1ULL << ((8 << word % 4) - 1)) * (1 + (word >> 8 & 1)) - (word >> 9 & 1);
	case 2:
		return word & 0x8101810181018101;
	case 3: /* A double near 1, or two such singles. */
		return (word & 0x807fffff81ffffff) | 0x3f8000003e000000;
	default:
		return word;
	}
}

static uint8_t *write_escape(uint8_t *at, enum encoding encoding, unsigned map, unsigned selector)
{
	static const uint8_t selectors[] = {0, 0x66, 0xf3, 0xf2},
			     extras[] = {0x66, 0x67, 0x64, 0xf0, 0x3e};
	unsigned vvvv = below(2) ? 15 : below(16), w = below(2);

	if (encoding == ENCODING_LEGACY) {
		if (below(8) == 0)
			*at++ = extras[below(sizeof(extras))];
		if (selector)
			*at++ = selectors[selector];
		if (below(3))
			*at++ = 0x40 | below(16);
		if (map)
			*at++ = 0x0f;
		if (map > 1)
			*at++ = map == 2 ? 0x38 : 0x3a;
	} else if (encoding == ENCODING_VEX && map == 1 && below(2)) {
		*at++ = 0xc5;
		*at++ = below(2) << 7 | vvvv << 3 | below(2) << 2 | selector;
	} else {
		bool is_evex = encoding == ENCODING_EVEX;

		*at++ = is_evex ? 0x62 : 0xc4;
		*at++ = ((below(2) ? 0xf0 : below(16) << 4) & (is_evex ? 0xf0 : 0xe0)) | map;
		*at++ = w << 7 | vvvv << 3 | (is_evex | below(2)) << 2 | selector;
		if (is_evex)
			*at++ = !below(4) << 7 | below(3) << 5 | !below(5) << 4 | !!below(4) << 3 |
				below(2) * below(8);
	}
	return at;
}

static bool write_instruction(unsigned form, ZydisDecodedInstruction *instruction)
{
	for (int try = 0; try < TRIES_FOR_A_VALID_FORM; try++) {
		uint8_t *at = write_escape(CODE, form >> 12, form >> 10 & 3, form >> 8 & 3);
		uint64_t rest = random_word();

		*at++ = form;
		*at++ = below(2) ? below(256) | 0xc0 : below(0x80);
		memcpy(at, &rest, sizeof(rest));
		if (decode_with_zydis(CODE, instruction))
			return true;
	}
	return false;
}

static void choose_general_registers(const ZydisDecodedInstruction *instruction)
{
	bool addresses_memory = instruction->meta.category == ZYDIS_CATEGORY_STRINGOP ||
				(instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM &&
				 instruction->raw.modrm.mod != 3);

	cpu.regs = initial.regs;
	cpu.regs.rip = (uint64_t)CODE;
	cpu.regs.orig_rax = -1;
	cpu.regs.fs_base = below(64);
	cpu.regs.eflags = (cpu.regs.eflags & ~ARITHMETIC_RFLAGS) |
			  (g_random_int() & ARITHMETIC_RFLAGS) | !below(8) << RFLAGS_DIRECTION;
	for (unsigned i = 0; i < 16; i++) {
		uint64_t pointer = (uint64_t)DATA + DATA_SIZE / 2 +
				   below(256) * (below(2) ? 1 : 16) / 8 * 8 + !below(4) * below(8);

		*general_register(&cpu.regs, i) = i == RSP || below(10) < (addresses_memory ? 6 : 1)
							  ? pointer
							  : random_word();
	}
	if (is_repeated(instruction))
		cpu.regs.rcx = below(40);
	ptrace(PTRACE_SETREGS, request->tracee, NULL, &cpu.regs);
}

static void choose_vectors(void)
{
	uint64_t common = random_word();

	memcpy(cpu.xstate, initial.xstate, initial.extent.iov_len);
	for (unsigned i = 0; i < 32; i++) {
		for (unsigned word = 0; word < VECTOR_WORDS; word++) {
			uint8_t *real = vector_byte(&cpu, i, 8 * word);

			if (!real)
				break;
			la->vectors[i].words[word] = below(3) ? random_word() : common;
			la->vectors[i].unknown &= ~(0xffULL << 8 * word);
			memcpy(real, &la->vectors[i].words[word], 8);
		}
	}
	for (unsigned i = 0; i < mask_count(); i++)
		la->masks[i] = known(*mask_register(&cpu, i) = random_word());
	*mxcsr_of(&cpu) =
		MXCSR_DEFAULT | (below(3) ? 0 : g_random_int() & (MXCSR_ROUNDING | MXCSR_FLUSHING));
	la->float_control = known(float_control_of(&cpu));
	for (int component = XSTATE_SSE; component <= XSTATE_HIGH_ZMM; component++) {
		if (component != 3 && component != 4 && xstate_offset(component))
			cpu.xstate[XSTATE_HEADER_OFFSET] |= 1 << component;
	}
	cpu.extent = (struct iovec){cpu.xstate, initial.extent.iov_len};
	if (ptrace(PTRACE_SETREGSET, request->tracee, NT_X86_XSTATE, &cpu.extent) != 0)
		err(1, "cannot set the vector registers");
}

/* Inputs that are marked unknown also get wrong values, so that any use of them shows. */
static void hide_some_inputs(void)
{
	for (unsigned i = 0; i < 16; i++) {
		uint64_t hidden = i != RSP && below(3) == 0 ? random_word() : 0;

		set_whole_register(
			la, i,
			(struct value){la->registers[i].bits ^ (hidden & random_word()), hidden});
	}
	for (unsigned i = 0; i < 32; i++) {
		uint64_t hidden = below(3) == 0 ? random_word() : 0;

		la->vectors[i].unknown |= hidden;
		for (; hidden; hidden &= hidden - 1)
			la->vectors[i].bytes[__builtin_ctzll(hidden)] = below(256);
	}
	for (unsigned i = 0; i < 8; i++) {
		la->masks[i].unknown |= below(3) == 0 ? random_word() : 0;
		la->masks[i].bits ^= la->masks[i].unknown & random_word();
	}
	if (below(3) == 0)
		la->float_control = (struct value){MXCSR_DEFAULT, ALL_BITS};
	la->unknown_flags = below(ALL_FLAGS + 1);
	la->flags ^= la->unknown_flags & below(FLAG_PARITY);
}

/* Finds stores that the CPU made outside the lines of memory that the interpreter touched. */
static const char *compare_untouched(const uint8_t *before)
{
	for (unsigned at = 0; at < DATA_SIZE; at += LINE_SIZE) {
		bool is_held = false;

		for (unsigned line = 0; line < la->memory.used; line++)
			is_held |= la->memory.lines[line].start == (uint64_t)DATA + at;
		if (!is_held && memcmp(before + at, DATA + at, LINE_SIZE) != 0)
			return "a store that was missed";
	}
	return NULL;
}

static bool is_all_known(bool uses_vectors)
{
	uint64_t unknown = la->unknown_flags;

	for (unsigned i = 0; i < 16; i++)
		unknown |= la->registers[i].unknown;
	for (unsigned i = 0; uses_vectors && i < 32 && vector_byte(&cpu, i, 0); i++)
		unknown |= la->vectors[i].unknown & 0xffff;
	return !unknown;
}

static void try_form(unsigned form)
{
	static uint8_t before[DATA_SIZE];
	ZydisDecodedInstruction instruction;

	if (!write_instruction(form, &instruction))
		return;

	bool uses_vectors = instruction.meta.isa_ext != ZYDIS_ISA_EXT_BASE &&
			    instruction.meta.isa_ext != ZYDIS_ISA_EXT_LONGMODE;
	for (unsigned at = DATA_SIZE / 2 - 128; at < DATA_SIZE; at += 8 + 8 * below(16))
		*(uint64_t *)(void *)(DATA + at) = random_word();
	memcpy(before, DATA, DATA_SIZE);
	choose_general_registers(&instruction);
	begin_at(la, &cpu);
	if (uses_vectors)
		choose_vectors();
	if (below(3) == 0)
		hide_some_inputs();
	if (!step_both(la, &cpu, &instruction))
		return;

	const char *difference = compare_registers(la, &cpu)
				 ?: compare_record(la, (uint64_t)CODE, 0, &instruction)
				 ?: compare_memory(la) ?: compare_untouched(before)
				 ?: uses_vectors ? compare_vectors(la, &cpu) : NULL;
	if (difference)
		report_difference(difference, CODE, &instruction);
	differences += difference != NULL;
	was_compared[instruction.mnemonic] = true;
	was_known[instruction.mnemonic] |= is_all_known(uses_vectors);
	compared++;
}

static void start_tracee(void)
{
	if (mmap(CODE, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
		 MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != CODE)
		err(1, "cannot map the arena");
	pid_t child = fork();

	if (child == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		raise(SIGSTOP);
		_exit(1);
	}
	request->tracee = child;
	waitpid(child, NULL, 0);
	ptrace(PTRACE_SETOPTIONS, request->tracee, NULL, PTRACE_O_EXITKILL);
	ptrace(PTRACE_GETREGS, request->tracee, NULL, &initial.regs);
	read_vectors(&initial);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: lookahead_random BUILD SEED ROUNDS");
	choose_build(argv[1]);
	la = states;
	g_random_set_seed(strtoul(argv[2], NULL, 10));
	stay_on_this_cpu();
	start_tracee();
	/* A form is an encoding, an opcode map, a selecting prefix and an opcode. */
	for (unsigned long round = strtoul(argv[3], NULL, 10); round > 0; round--) {
		for (unsigned form = 0; form < (ENCODING_EVEX + 1) << 12; form++)
			try_form(form);
	}
	for (int mnemonic = 0; mnemonic <= ZYDIS_MNEMONIC_MAX_VALUE; mnemonic++) {
		if (was_compared[mnemonic])
			puts(ZydisMnemonicGetString(mnemonic));
		if (was_known[mnemonic])
			printf("known:%s\n", ZydisMnemonicGetString(mnemonic));
	}
	warnx("%lu instructions compared, %lu wrong", compared, differences);
	return differences > 0;
}
