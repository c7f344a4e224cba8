/*
 * lookahead_traces SEED INSTRUCTIONS COMMAND...: stops a program at random moments, and checks a
 * trace from each against single-stepping. Prints its totals as JSON, and fails on any difference.
 */
#include <stdlib.h>
#include <string.h>

static void note_store(unsigned long address, unsigned long size);
#define LOOKAHEAD_ON_ACCESS(la, address, size, is_store)                                           \
	((is_store) ? note_store(address, size) : (void)0)

#include "lookahead_oracle.h"
#include "target/mappings.h"
#include "target/process.h"

#define START_US 150000
#define LONGEST_PAUSE_US 3000
#define CRAMPED_TRACES 16

static struct lookahead stepped, whole, cramped, shortened;
static struct cpu cpu;
static uint64_t stored_from, stored_to;
static unsigned long instructions, branches, traces, differences;

static void note_store(unsigned long address, unsigned long size)
{
	stored_from = stored_to ? MIN(stored_from, address) : address;
	stored_to = MAX(stored_to, address + size);
}

static const char *compare_stores(void)
{
	const struct memory *memory = &stepped.memory;
	const char *difference = NULL;

	for (unsigned line = 0; stored_to && line < memory->used && !difference; line++) {
		if (memory->lines[line].start < stored_to &&
		    memory->lines[line].start + LINE_SIZE > stored_from)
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
	if (thread == tracee)
		errx(1, "the program ended");
}

/* The other threads are stopped too: what they write meanwhile, no trace could foresee. */
static void run_for(GArray *threads, unsigned microseconds)
{
	array_for_each(const pid_t, thread, threads)
		ptrace(PTRACE_CONT, *thread, NULL, 0);
	g_usleep(microseconds);
	array_for_each(const pid_t, thread, threads)
		stop(*thread);
	ptrace(PTRACE_GETREGS, tracee, NULL, &cpu.regs);
}

static void find_clock_pages(void)
{
	g_autofree char *maps = process_file(tracee, "maps");
	g_auto(GStrv) lines = g_strsplit(maps ?: "", "\n", 0);

	for (char **line = lines; *line; line++) {
		struct maps_line parsed;

		if (maps_line_parse(*line, &parsed) && g_str_has_prefix(parsed.path, "[vvar")) {
			clock_start = clock_start ?: parsed.start;
			clock_end = parsed.end;
		}
	}
}

static bool uses_vectors(const ZydisDecodedInstruction *instruction)
{
	return instruction->meta.isa_ext != ZYDIS_ISA_EXT_BASE &&
	       instruction->meta.isa_ext != ZYDIS_ISA_EXT_LONGMODE;
}

static bool check_instruction(void)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	ZydisDecodedInstruction instruction;
	uint64_t ip = stepped.ip;
	unsigned records = stepped.record_count;

	stored_to = 0;
	if (!read_target(bytes, sizeof(bytes), ip) || !decode_with_zydis(bytes, &instruction) ||
	    !step_interpreter(&stepped, &instruction) || step_cpu(&cpu, &instruction) != SIGTRAP)
		return false;

	bool is_last = stepped.instructions == LOOKAHEAD_DEFAULT_INSTRUCTIONS;
	const char *difference = compare_registers(&stepped, &cpu)
				 ?: compare_record(&stepped, ip, records, &instruction)
				 ?: is_last ? compare_memory(&stepped) : compare_stores();
	if (!difference && uses_vectors(&instruction))
		difference = compare_vectors(&stepped, &cpu);
	if (difference)
		report_difference(difference, bytes, &instruction);
	differences += difference != NULL;
	instructions++;
	return !difference && stepped.instructions < LOOKAHEAD_DEFAULT_INSTRUCTIONS;
}

/* Running out of lines, at any point, may cut a trace short but must not change it. */
static void check_cramped_trace(unsigned free_lines)
{
	begin_at(&cramped, &cpu);
	/* This puts real code in the first line, where a position outside the pool wraps to. */
	lookahead_advance(&cramped, 1);
	cramped.memory.used = MAX(cramped.memory.used, LINE_COUNT - free_lines);
	lookahead_advance(&cramped, LOOKAHEAD_DEFAULT_INSTRUCTIONS);
	lookahead_finish(&cramped);
	lookahead_run(&shortened, (const struct pt_regs *)&cpu.regs, cpu.regs.fs_base,
		      cramped.instructions);
	if (cramped.ip != shortened.ip || cramped.record_count != shortened.record_count ||
	    memcmp(cramped.records, shortened.records,
		   cramped.record_count * sizeof(*cramped.records)) != 0) {
		warnx("wrong: a trace with room for %u lines", free_lines);
		differences++;
	}
}

/* The trace that runs in one go, as in the kernel, must agree with the one that was stepped. */
static void check_trace(void)
{
	begin_at(&whole, &cpu);
	lookahead_advance(&whole, LOOKAHEAD_DEFAULT_INSTRUCTIONS);
	for (unsigned i = 0; i < CRAMPED_TRACES; i++)
		check_cramped_trace(whole.memory.used * i / CRAMPED_TRACES);
	begin_at(&stepped, &cpu);
	while (check_instruction())
		continue;
	if (memcmp(whole.records, stepped.records,
		   MIN(whole.record_count, stepped.record_count) * sizeof(*whole.records)) != 0) {
		warnx("wrong: the branches of a whole trace");
		differences++;
	}
	branches += stepped.record_count;
	traces++;
}

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(2, "usage: lookahead_traces SEED INSTRUCTIONS COMMAND...");
	g_random_set_seed(strtoul(argv[1], NULL, 10));
	stay_on_this_cpu();
	if (!g_spawn_async(NULL, argv + 3, NULL,
			   G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
				   G_SPAWN_SEARCH_PATH,
			   NULL, NULL, &tracee, NULL) ||
	    ptrace(PTRACE_SEIZE, tracee, NULL, PTRACE_O_EXITKILL) != 0)
		err(1, "%s", argv[3]);
	g_usleep(START_US);
	find_clock_pages();

	g_autoptr(GArray) threads = process_threads(tracee);
	array_for_each(const pid_t, thread, threads)
		ptrace(PTRACE_SEIZE, *thread, NULL, 0);
	while (instructions < strtoul(argv[2], NULL, 10)) {
		run_for(threads, g_random_int_range(1, LONGEST_PAUSE_US));
		/* A sample never stops a thread in a system call. */
		if ((long)cpu.regs.orig_rax < 0)
			check_trace();
	}
	printf("{\"instructions\": %lu, \"branches\": %lu, \"traces\": %lu, \"wrong\": %lu}\n",
	       instructions, branches, traces, differences);
	return differences > 0;
}
