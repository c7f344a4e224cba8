/*
 * lookahead_traces BUILD SEED INSTRUCTIONS COMMAND...: stops a program at random moments, and
 * checks a trace from each against single-stepping. Prints its totals as JSON, and fails on any
 * difference.
 */
#include <stdlib.h>
#include <x86intrin.h>

#include "lookahead_clock.h"
#include "lookahead_oracle.h"

#define START_US 150000
#define LONGEST_PAUSE_US 3000
#define CRAMPED_TRACES 16
#define LONGEST_SLICE 300

static struct lookahead *stepped, *whole, *cramped, *shortened;
static struct cpu cpu;
static unsigned long instructions, branches, traces, readings, differences;

/* The records before the first reading of the clock. After that, two runs may differ. */
static unsigned timeless_records;

static const char *compare_stores(void)
{
	const struct memory *memory = &stepped->memory;
	const char *difference = NULL;

	for (unsigned line = 0; stepped->stored_to && line < memory->used && !difference; line++) {
		if (memory->lines[line].start < MAX(stepped->stored_to, stepped->stored_from + 8) &&
		    memory->lines[line].start + LINE_SIZE >
			    MIN(stepped->stored_from, stepped->stored_to - 8))
			difference = compare_line(memory, line);
	}
	return difference;
}

static void stop(pid_t thread)
{
	int status;

	ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
	while (waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status)) {
		if (status >> 16 == PTRACE_EVENT_STOP)
			return;
		ptrace(PTRACE_CONT, thread, NULL, WSTOPSIG(status));
	}
	if (thread == request->tracee)
		errx(1, "the program ended");
}

/* The other threads are stopped too, since no trace could foresee what they write. */
static void run_for(GArray *threads, unsigned microseconds)
{
	array_for_each(const pid_t, thread, threads)
		ptrace(PTRACE_CONT, *thread, NULL, 0);
	g_usleep(microseconds);
	array_for_each(const pid_t, thread, threads)
		stop(*thread);
	ptrace(PTRACE_GETREGS, request->tracee, NULL, &cpu.regs);
}

static bool uses_vectors(const ZydisDecodedInstruction *instruction)
{
	return instruction->meta.isa_ext != ZYDIS_ISA_EXT_BASE &&
	       instruction->meta.isa_ext != ZYDIS_ISA_EXT_LONGMODE;
}

static void note_difference(const char *what)
{
	warnx("wrong: %s", what);
	differences++;
}

/* Returns whether the two still agree, and may go on. */
static bool check_instruction(void)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	ZydisDecodedInstruction instruction;
	uint64_t ip = stepped->ip;
	unsigned records = stepped->record_count;
	bool is_in_vdso = ip >= vdso.start && ip < vdso.end;

	stepped->stored_to = 0;
	if (!read_target(bytes, sizeof(bytes), ip) || !decode_with_zydis(bytes, &instruction))
		return false;
	if (is_in_vdso || reads_clock(&instruction)) {
		timeless_records = MIN(timeless_records, records);
		refresh_clock(stepped);
	}
	/* If the kernel has just written the time, nobody knows which of the two the CPU saw. */
	if (!step_both(stepped, &cpu, &instruction) || (is_in_vdso && refresh_clock(stepped)))
		return false;

	const char *difference = compare_registers(stepped, &cpu)
				 ?: compare_record(stepped, ip, records, &instruction)
				 ?: compare_stores();
	if (!difference && uses_vectors(&instruction))
		difference = compare_vectors(stepped, &cpu);
	if (difference)
		report_difference(difference, bytes, &instruction);
	differences += difference != NULL;
	readings += reads_clock(&instruction);
	instructions++;
	return !difference;
}

static void begin_trace(struct lookahead *la, uint64_t clock)
{
	begin_at(la, &cpu);
	la->clock = known(clock);
	la->float_control = known(float_control_of(&cpu));
}

static bool have_same_records(const struct lookahead *a, const struct lookahead *b, unsigned count)
{
	return memcmp(a->records, b->records, count * sizeof(*a->records)) == 0;
}

/* Running out of lines, at any point, may cut a trace short but must not change it. */
static void check_cramped_trace(unsigned free_lines, uint64_t clock)
{
	begin_trace(cramped, clock);
	/* This puts real code in the first line, where a position outside the pool wraps to. */
	run_step(cramped, STEP_ADVANCE, 1);
	cramped->memory.used = MAX(cramped->memory.used, USABLE_LINES - free_lines);
	run_step(cramped, STEP_ADVANCE, LOOKAHEAD_DEFAULT_INSTRUCTIONS);
	run_step(cramped, STEP_FINISH, 0);

	/* Running it in slices of any length must not change it either. */
	begin_trace(shortened, clock);
	for (unsigned limit = 0; limit < cramped->instructions;) {
		limit += g_random_int_range(1, LONGEST_SLICE);
		run_step(shortened, STEP_ADVANCE, MIN(limit, cramped->instructions));
	}
	run_step(shortened, STEP_FINISH, 0);
	if (cramped->ip != shortened->ip || cramped->record_count != shortened->record_count ||
	    !have_same_records(cramped, shortened, cramped->record_count))
		note_difference("a trace with little room, or in slices");
}

/* The trace that runs in one go, from whole blocks, must agree as well. */
static void check_trace(void)
{
	uint64_t clock = __rdtsc();
	bool agrees = true;

	read_vectors(&cpu);
	refresh_clock(whole);
	begin_trace(whole, clock);
	run_step(whole, STEP_ADVANCE, LOOKAHEAD_DEFAULT_INSTRUCTIONS);
	for (unsigned i = 0; i < CRAMPED_TRACES; i++)
		check_cramped_trace(whole->memory.used * i / CRAMPED_TRACES, clock);

	begin_trace(stepped, clock);
	timeless_records = UINT_MAX;
	while (agrees && stepped->instructions < LOOKAHEAD_DEFAULT_INSTRUCTIONS)
		agrees = check_instruction();
	if (agrees && compare_memory(stepped))
		note_difference("the memory after a trace");
	if (!have_same_records(
		    whole, stepped,
		    MIN(timeless_records, MIN(whole->record_count, stepped->record_count))))
		note_difference("the branches of a whole trace");
	/* Stepping finishes a repeated instruction, even beyond the length of a trace. */
	if (timeless_records == UINT_MAX && whole->stop != STOP_MEMORY_FULL &&
	    whole->instructions < MIN(stepped->instructions, LOOKAHEAD_DEFAULT_INSTRUCTIONS))
		note_difference("a whole trace that ends early");
	if (agrees && timeless_records == UINT_MAX &&
	    stepped->instructions == whole->instructions &&
	    (compare_registers(whole, &cpu) || compare_memory(whole) ||
	     compare_vectors(whole, &cpu)))
		note_difference("the state after a whole trace");
	branches += stepped->record_count;
	traces++;
}

int main(int argc, char **argv)
{
	if (argc < 5)
		errx(2, "usage: lookahead_traces BUILD SEED INSTRUCTIONS COMMAND...");
	choose_build(argv[1]);
	stepped = &states[0], whole = &states[1], cramped = &states[2], shortened = &states[3];
	g_random_set_seed(strtoul(argv[2], NULL, 10));
	stay_on_this_cpu();
	if (!g_spawn_async(NULL, argv + 4, NULL,
			   G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
				   G_SPAWN_SEARCH_PATH,
			   NULL, NULL, &request->tracee, NULL) ||
	    ptrace(PTRACE_SEIZE, request->tracee, NULL, PTRACE_O_EXITKILL) != 0)
		err(1, "%s", argv[4]);
	g_usleep(START_US);
	find_clock_pages();

	g_autoptr(GArray) threads = process_threads(request->tracee);
	array_for_each(const pid_t, thread, threads)
		ptrace(PTRACE_SEIZE, *thread, NULL, 0);
	while (instructions < strtoul(argv[3], NULL, 10)) {
		run_for(threads, g_random_int_range(1, LONGEST_PAUSE_US));
		/* A sample never stops a thread in a system call. */
		if ((long)cpu.regs.orig_rax < 0)
			check_trace();
	}
	printf("{\"instructions\": %lu, \"branches\": %lu, \"traces\": %lu, \"readings\": %lu, "
	       "\"wrong\": %lu}\n",
	       instructions, branches, traces, readings, differences);
	return differences > 0;
}
