/*
 * Runs a program under qemu-aarch64, which logs the registers before each instruction. The log has
 * no memory, so the emulator is paused now and then, and its memory is read as any process's is.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lookahead_oracle.h"

/* An entry has pc, x0 to x30 and sp, in columns of this width, and then a line for the flags. */
#define LOG_COLUMN 21
#define LOG_REGISTERS 33
#define LOG_FLAGS "PSTATE="

struct emulator {
	pid_t pid;
	int pipe;
	char text[1 << 17];
	size_t length;
	GArray *states; /* struct cpu, before each instruction since they were last dropped. */
};

static inline void end_with_parent(void *unused __attribute__((unused)))
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* `command` begins with the emulator's name. */
static inline void emulator_start(struct emulator *emulator, char **command)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	int ends[2];

	if (pipe2(ends, 0) != 0)
		err(1, "pipe");

	g_autofree char *path = g_strdup_printf("/dev/fd/%d", ends[1]);

	g_strv_builder_add_many(builder, *command, "-singlestep", "-d", "cpu,nochain", "-D", path,
				NULL);
	g_strv_builder_addv(builder, (const char **)command + 1);

	g_auto(GStrv) words = g_strv_builder_end(builder);

	if (!g_spawn_async(NULL, words, NULL,
			   G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
				   G_SPAWN_SEARCH_PATH | G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
			   end_with_parent, NULL, &emulator->pid, NULL))
		errx(1, "cannot run %s", *command);
	close(ends[1]);
	emulator->pipe = ends[0];
	emulator->states = g_array_new(false, false, sizeof(struct cpu));
}

static inline uint64_t parse_hexadecimal(const char *text, int digits)
{
	uint64_t value = 0;

	for (int i = 0; i < digits; i++)
		value = value << 4 | ((text[i] & 15) + 9 * (text[i] >> 6));
	return value;
}

/* Returns the length of the entry at `text`, or 0 if it is not complete yet. */
static inline size_t parse_entry(const char *text, size_t length, struct cpu *cpu)
{
	const size_t columns = LOG_REGISTERS * LOG_COLUMN, name = strlen("X00=");
	const char *flags = text + columns;
	const char *end = length > columns ? memchr(flags, '\n', length - columns) : NULL;

	if (!end)
		return 0;
	if (memcmp(text, " PC=", name) != 0 || memcmp(flags, LOG_FLAGS, strlen(LOG_FLAGS)) != 0)
		errx(1, "cannot read the emulator's log: %.*s", (int)(end - text), text);
	cpu->pc = parse_hexadecimal(text + name, 16);
	for (int i = 0; i < GENERAL_REGISTERS; i++)
		cpu->x[i] = parse_hexadecimal(text + (i + 1) * LOG_COLUMN + name, 16);
	cpu->pstate = parse_hexadecimal(flags + strlen(LOG_FLAGS), 1) << NZCV_SHIFT;
	return end + 1 - text;
}

static inline void read_log(struct emulator *emulator)
{
	ssize_t count = read(emulator->pipe, emulator->text + emulator->length,
			     sizeof(emulator->text) - emulator->length);
	size_t done = 0, length;
	struct cpu cpu;

	if (count <= 0)
		errx(1, "the program ended");
	emulator->length += count;
	while ((length = parse_entry(emulator->text + done, emulator->length - done, &cpu))) {
		g_array_append_val(emulator->states, cpu);
		done += length;
	}
	memmove(emulator->text, emulator->text + done, emulator->length -= done);
}

static inline const struct cpu *state_at(const struct emulator *emulator, unsigned index)
{
	return &g_array_index(emulator->states, struct cpu, index);
}

static inline uint32_t word_at(uint64_t address)
{
	uint32_t word;

	if (!read_target(&word, sizeof(word), address))
		errx(1, "cannot read the emulator's memory at %#lx", address);
	return word;
}

/* Loads and stores, system instructions, and SVE. */
static inline bool may_write_memory(uint32_t word)
{
	return matches(word, 0x0a000000, 0x08000000) || matches(word, 0xfe000000, 0xd4000000) ||
	       matches(word, 0x1e000000, 0x04000000);
}

/*
 * Lets it run until there are at least `count` states. It may or may not have run the instruction
 * of the last one, so it stays paused only where that makes no difference to its memory.
 */
static inline void emulator_run(struct emulator *emulator, unsigned count)
{
	int status;

	do {
		kill(emulator->pid, SIGCONT);
		do
			read_log(emulator);
		while (emulator->states->len < count);
		kill(emulator->pid, SIGSTOP);
		if (waitpid(emulator->pid, &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
			errx(1, "the program ended");
		while (poll(&(struct pollfd){.fd = emulator->pipe, .events = POLLIN}, 1, 0) > 0)
			read_log(emulator);
	} while (emulator->length ||
		 may_write_memory(word_at(state_at(emulator, emulator->states->len - 1)->pc)));
}
