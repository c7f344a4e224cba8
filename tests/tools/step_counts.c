/*
 * step_counts FILE COMMAND...: the oracle for exact counts. Single-steps every thread of a command
 * from its executable's entry point, and prints "FROM TO COUNT" for each pair of instructions that
 * ran one after the other. Addresses are hex offsets from where FILE is mapped; 0 is outside it.
 *
 * With STEP_ORDER set it prints "THREAD FROM TO SP HIGHEST_SP" for each step into FILE instead. The
 * last is the highest that the stack pointer has been since the thread's previous line.
 */
#include <elf.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "profile/table.h"

static uint64_t entry_point(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/auxv", pid);
	g_autofree Elf64_auxv_t *vector = NULL;
	size_t i = 0;

	if (!g_file_get_contents(path, (char **)&vector, NULL, NULL))
		err(1, "%s", path);
	while (vector[i].a_type != AT_ENTRY)
		i++;
	return vector[i].a_un.a_val;
}

static void run_to_entry_point(pid_t pid)
{
	uint64_t entry = entry_point(pid);
	long word = ptrace(PTRACE_PEEKTEXT, pid, entry, NULL);

	ptrace(PTRACE_POKETEXT, pid, entry, (word & ~0xffL) | 0xcc);
	ptrace(PTRACE_CONT, pid, NULL, 0);
	waitpid(pid, NULL, 0);
	ptrace(PTRACE_POKETEXT, pid, entry, word);
	ptrace(PTRACE_POKEUSER, pid, offsetof(struct user_regs_struct, rip), entry);
}

static void find_file(pid_t pid, const char *file, uint64_t *start, uint64_t *end)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid), *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	*start = *end = 0;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (!g_str_has_suffix(line, file))
			continue;

		uint64_t first = strtoull(line, &line, 16);
		*start = *start ?: first;
		*end = strtoull(line + 1, NULL, 16);
	}
	if (!*start)
		errx(1, "%s is not mapped", file);
}

static void print_step(pid_t thread, const uint64_t *pair, GHashTable *highest)
{
	uint64_t sp = ptrace(PTRACE_PEEKUSER, thread, offsetof(struct user_regs_struct, rsp), NULL);
	uint64_t high = MAX(sp, (uint64_t)g_hash_table_lookup(highest, GINT_TO_POINTER(thread)));

	if (pair[1])
		printf("%x %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 "\n", thread, pair[0],
		       pair[1], sp, high);
	g_hash_table_insert(highest, GINT_TO_POINTER(thread), (void *)(pair[1] ? 0 : high));
}

static void step_all(pid_t pid, uint64_t start, uint64_t end, struct table *pairs)
{
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) highest = getenv("STEP_ORDER") ? g_hash_table_new(NULL, NULL) : NULL;
	int status = W_STOPCODE(SIGTRAP);

	for (pid_t thread = pid; thread > 0; thread = waitpid(-1, &status, __WALL)) {
		if (!WIFSTOPPED(status))
			continue;

		int signal = WSTOPSIG(status);
		bool is_step = (signal == SIGTRAP || signal == SIGSTOP) && status >> 16 == 0;
		uint64_t ip = ptrace(PTRACE_PEEKUSER, thread,
				     offsetof(struct user_regs_struct, rip), NULL);
		uint64_t pair[] = {(uint64_t)g_hash_table_lookup(places, GINT_TO_POINTER(thread)),
				   ip >= start && ip < end ? ip - start : 0, 1};

		if (is_step) {
			if (highest)
				print_step(thread, pair, highest);
			else
				table_add(pairs, pair);
			g_hash_table_insert(places, GINT_TO_POINTER(thread), (void *)pair[1]);
		}
		ptrace(PTRACE_SINGLESTEP, thread, NULL, is_step || status >> 16 ? 0 : signal);
	}
}

int main(int argc, char **argv)
{
	struct table pairs;
	uint64_t start, end;

	if (argc < 3)
		errx(2, "usage: step_counts FILE COMMAND...");

	pid_t pid = fork();
	if (pid == 0) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execv(argv[2], argv + 2);
		err(1, "%s", argv[2]);
	}
	waitpid(pid, NULL, 0);
	ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
	run_to_entry_point(pid);
	find_file(pid, argv[1], &start, &end);
	table_init(&pairs, 3 * sizeof(uint64_t), 2);
	step_all(pid, start, end, &pairs);
	table_for_each(const uint64_t[3], pair, &pairs)
		printf("%" PRIx64 " %" PRIx64 " %" PRIu64 "\n", (*pair)[0], (*pair)[1], (*pair)[2]);
	table_done(&pairs);
	return 0;
}
