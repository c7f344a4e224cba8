/*
 * lookahead_random BUILD SEED CASES VECTOR_LENGTH COMMAND...: runs random A64 instructions on
 * random operands, here and in the command, which is tests/programs/arm64/run_cases.c under an
 * emulator. Each runs here twice, the second time with parts of its state unknown. Prints the
 * instructions whose results were wholly known, and fails on any difference.
 */
#include <stdlib.h>
#include <unistd.h>

#include "random_cases.h"

#define MOST_REPORTS 20

/* What dczid_el0 says on the CPU that the tests emulate with SVE, and on the one without. */
#define ZERO_BLOCK_ID(vector_length) ((vector_length) ? 7 : 4)

static struct lookahead *la;
static struct instruction_case *cases;
static unsigned vector_length;
static unsigned long compared, differences;
static GString *known_instructions;

/* The interpreter reads this in place of the emulator's memory. */
static uint8_t memory[CASE_DATA + CASE_DATA_SIZE - CASE_CODE];

static void show_memory(const struct instruction_case *one, const struct machine_state *state)
{
	memcpy(memory, one->code, sizeof(one->code));
	memcpy(memory + (CASE_DATA - CASE_CODE), state->data, CASE_DATA_SIZE);
}

static uint64_t sparse_bits(void)
{
	uint64_t half = random_bits();

	return half & random_bits();
}

/* Makes some bits unknown, and wrong too, so that any use of them shows. */
static struct value obscured(uint64_t bits, bool obscures)
{
	uint64_t unknown = !obscures || one_in(2) ? 0 : one_in(2) ? ALL_BITS : 1ULL << bits % 61;

	return (struct value){bits ^ unknown, unknown};
}

static void begin_case(const struct instruction_case *one, bool obscures)
{
	const struct machine_state *state = &one->before;

	show_memory(one, state);
	begin_at(la, &state->cpu, 0);
	la->vector_length = vector_length;
	la->zero_block_id = known(ZERO_BLOCK_ID(vector_length));
	la->float_control = obscured(state->fpcr, obscures && one_in(4));
	set_register(la, THREAD_POINTER, unknown_value());
	write_nzcv(la, obscured(state->cpu.pstate >> NZCV_SHIFT, obscures));
	for (int i = 0; i < GENERAL_REGISTERS; i++)
		set_register(la, i, obscured(state->cpu.x[i], obscures));
	/* An earlier instruction may have left these unknown. */
	for (int i = DISCARDED; i <= TEMPORARY_B; i++)
		set_register(la, i, obscured(0, obscures));
	for (int i = 0; i < PREDICATE_COUNT; i++)
		la->predicates[i] = obscured(state->p[i], obscures);
	for (int i = 0; i < VECTOR_COUNT; i++) {
		struct vector *vector = &la->vectors[i];

		vector->unknown = obscures && one_in(2) ? sparse_bits() : 0;
		for (int j = 0; j < VECTOR_WORDS; j++)
			vector->words[j] = state->z[i][j] ^ bits_to_bytes(vector->unknown >> 8 * j);
	}
	if (obscures && one_in(2)) {
		for (uint64_t offset = 0; offset < CASE_DATA_SIZE; offset += VECTOR_SIZE) {
			memory_read(la, CASE_DATA + offset, VECTOR_SIZE);
			la->transfer.unknown = sparse_bits();
			for (int j = 0; j < VECTOR_WORDS; j++)
				la->transfer.words[j] ^=
					bits_to_bytes(la->transfer.unknown >> 8 * j);
			memory_write(la, CASE_DATA + offset, ALL_BITS);
		}
	}
}

/* Returns whether the trace went on past the case. */
static bool interpret(const struct instruction_case *one, bool obscures)
{
	begin_case(one, obscures);
	la->address = known(0);
	run_step(la, STEP_ADVANCE, G_N_ELEMENTS(one->code));
	return la->stop == STOP_LENGTH;
}

/* Moves the base of an access so that it reaches the data, and the target of a jump near. */
static void aim(struct instruction_case *one)
{
	uint64_t *x = one->before.cpu.x, tag = one_in(4) ? random_bits() << 56 : 0;
	uint64_t target = CASE_DATA + CASE_DATA_SIZE / 4 + g_random_int() % (CASE_DATA_SIZE / 2);
	uint32_t word = one->code[1];

	target -= one_in(4) ? 0 : target % NEON_SIZE;
	if (matches(word, 0xffffffe0, 0xd50b7420)) {
		x[rd(word)] = target | tag;
	} else if (matches(word, 0xfe000000, 0xd6000000) || one->code[0] != NOP) {
		x[rn(word)] = (target & -NEON_SIZE) | tag;
	} else if (matches(word, 0x0a000000, 0x08000000) || matches(word, 0x9e000000, 0x84000000)) {
		interpret(one, false);
		x[rn(word)] += (target | tag) - la->address.bits;
	}
}

/* The emulator can run a case that touches only its data, and that branches to no other code. */
static bool is_contained(const struct instruction_case *one)
{
	const uint64_t reach = 1 << 28;

	if (!interpret(one, false) || la->ip - CASE_CODE < sizeof(one->code) ||
	    la->ip - CASE_CODE + reach > 2 * reach)
		return false;
	for (unsigned line = 1; line < la->memory.used; line++) {
		if (la->memory.lines[line].start - CASE_DATA >= CASE_DATA_SIZE)
			return false;
	}
	return true;
}

/* A write to a NEON register clears the rest of its SVE register. QEMU 7.2 often forgets that. */
static bool is_left_uncleared(const struct instruction_case *one, int number, unsigned word)
{
	return word >= NEON_SIZE / 8 && bit(one->code[1], 27) && !la->vectors[number].words[word] &&
	       one->after.z[number][word] == one->before.z[number][word] &&
	       (number - rd(one->code[1])) % VECTOR_COUNT < 4;
}

static const char *compare_vectors(const struct instruction_case *one, bool *is_known)
{
	const struct machine_state *real = &one->after;

	for (int i = 0; i < VECTOR_COUNT; i++) {
		for (unsigned j = 0; j < (vector_length ?: NEON_SIZE) / 8; j++) {
			struct value word = read_element(&la->vectors[i], 8 * j, 8);

			*is_known &= !word.unknown;
			if (!agrees(la, word, real->z[i][j]) && !is_left_uncleared(one, i, j))
				return describe("vector and word", i << 8 | j, word, real->z[i][j]);
		}
	}
	for (int i = 0; i < PREDICATE_COUNT; i++) {
		uint64_t used = low_bits(vector_length);

		if (!agrees(la, masked(la->predicates[i], used), real->p[i] & used))
			return describe("predicate", i, la->predicates[i], real->p[i]);
	}
	return agrees(la, la->float_control, real->fpcr) ? NULL : "fpcr";
}

static void check_case(const struct instruction_case *one, bool obscures)
{
	const uint64_t address = CASE_CODE + INSTRUCTION_SIZE;
	const struct machine_state *real = &one->after;

	/* The emulator found the instruction undefined, or its address misaligned. */
	if (real->cpu.pc - CASE_CODE < sizeof(one->code) || !interpret(one, obscures))
		return;
	show_memory(one, real);

	bool is_known = !(uint32_t)la->unknown_registers && !read_nzcv(la).unknown;
	const char *difference = compare_registers(la, &real->cpu)
					 ?: compare_record(la, 0, one->code[1], address, real->cpu.pc)
					 ?: compare_vectors(one, &is_known);

	/* This also brings in the lines to which the trace has wrongly not stored. */
	for (uint64_t offset = 0; offset < CASE_DATA_SIZE; offset += LINE_SIZE) {
		show_memory(one, &one->before);
		memory_position(la, CASE_DATA + offset);
	}
	show_memory(one, real);
	difference = difference ?: compare_memory(la);
	if (difference && differences++ < MOST_REPORTS)
		warnx("wrong after %08x%s: %s", one->code[1], obscures ? ", partly unknown" : "",
		      difference);
	if (!difference && is_known && !obscures)
		g_string_append_printf(known_instructions, "%08x\n", one->code[1]);
	compared += !obscures;
}

static void check_file_of_cases(char **command)
{
	int status;

	for (struct instruction_case *one = cases; one < cases + CASES_IN_FILE; one++) {
		one->after.cpu.pc = 0;
		make_random_state(&one->before);
		do {
			make_random_code(one->code);
			aim(one);
		} while (!is_contained(one));
	}
	if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status,
			  NULL) ||
	    status != 0) {
		const struct instruction_case *last = cases;

		while (last->after.cpu.pc && last < cases + CASES_IN_FILE - 1)
			last++;
		errx(1, "%s failed at %08x, with sp %#lx", *command, last->code[1],
		     last->before.cpu.x[STACK_POINTER]);
	}
	for (const struct instruction_case *one = cases; one < cases + CASES_IN_FILE; one++) {
		check_case(one, false);
		check_case(one, true);
	}
}

int main(int argc, char **argv)
{
	const size_t size = CASES_IN_FILE * sizeof(*cases);
	int file = memfd_create("cases", 0);

	if (argc < 6)
		errx(2, "usage: lookahead_random BUILD SEED CASES VECTOR_LENGTH COMMAND...");
	choose_build(argv[1]);
	la = states;
	known_instructions = g_string_new(NULL);
	g_random_set_seed(strtoul(argv[2], NULL, 10));
	vector_length = strtoul(argv[4], NULL, 10);
	request->tracee = -1;
	request->copied_start = CASE_CODE;
	request->copied_end = CASE_CODE + sizeof(memory);
	request->copy = (uint64_t)memory;
	if (ftruncate(file, size) != 0 ||
	    (cases = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) == MAP_FAILED)
		err(1, "cannot make the file of cases");

	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", getpid(), file);

	g_strv_builder_addv(builder, (const char **)argv + 5);
	g_strv_builder_add(builder, path);

	g_auto(GStrv) command = g_strv_builder_end(builder);

	while (compared < strtoul(argv[3], NULL, 10) && differences < MOST_REPORTS)
		check_file_of_cases(command);
	warnx("%lu compared, %lu wrong", compared, differences);
	if (!differences)
		fputs(known_instructions->str, stdout);
	return differences > 0;
}
