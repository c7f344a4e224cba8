#include "target/process.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "target/loader.h"

#define PF_KTHREAD 0x00200000
#define LONGEST_NAME 15

struct proc_path {
	char text[64];
};

static struct proc_path proc_path(pid_t pid, const char *name)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, name);
	return path;
}

char *process_file(pid_t pid, const char *name)
{
	const struct proc_path path = proc_path(pid, name);
	char *content;

	return g_file_get_contents(path.text, &content, NULL, NULL) ? content : NULL;
}

char *process_name(pid_t pid)
{
	char *name = process_file(pid, "comm");

	return name ? g_strchomp(name) : NULL;
}

char *process_whole_name(pid_t pid)
{
	g_autofree char *name = process_name(pid);
	g_autofree char *words = NULL;
	size_t size;

	if (!name || strlen(name) < LONGEST_NAME ||
	    !g_file_get_contents(proc_path(pid, "cmdline").text, &words, &size, NULL))
		return g_steal_pointer(&name);
	for (const char *word = words; word < words + size; word += strlen(word) + 1) {
		const char *slash = strrchr(word, '/');

		if (g_str_has_prefix(slash ? slash + 1 : word, name))
			return g_strdup(slash ? slash + 1 : word);
	}
	return g_steal_pointer(&name);
}

/* The last number on a line of /proc/PID/status, or 0. */
static pid_t status_number(pid_t pid, const char *line_start)
{
	g_autofree char *status = process_file(pid, "status");
	char *line = status ? strstr(status, line_start) : NULL;

	if (!line)
		return 0;
	*strchrnul(line + 1, '\n') = '\0';
	return strtol(strrchr(line, '\t'), NULL, 10);
}

pid_t process_of_thread(pid_t thread)
{
	return status_number(thread, "\nTgid:\t");
}

pid_t process_parent(pid_t pid)
{
	return status_number(pid, "\nPPid:\t");
}

pid_t process_tracer(pid_t pid)
{
	pid_t thread = status_number(pid, "\nTracerPid:\t");

	return thread ? process_of_thread(thread) : 0;
}

pid_t process_inner_pid(pid_t pid)
{
	return status_number(pid, "\nNStgid:\t") ?: pid;
}

static bool is_kernel_thread(pid_t pid)
{
	g_autofree char *stat = process_file(pid, "stat");
	const char *after_name = stat ? strrchr(stat, ')') : NULL;
	unsigned flags;

	return after_name && sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
	       flags & PF_KTHREAD;
}

static GArray *numbered_entries(const char *path)
{
	GArray *numbers = array_new(pid_t);
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);

	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		pid_t number = strtol(name, NULL, 10);

		if (number > 0)
			g_array_append_val(numbers, number);
	}
	return numbers;
}

GArray *process_list(void)
{
	return numbered_entries("/proc");
}

bool process_exists(pid_t pid)
{
	owned_fd fd = pidfd_open(pid, 0);

	return fd >= 0;
}

pid_t process_newest_pid(void)
{
	g_autofree char *load = NULL;

	g_file_get_contents("/proc/loadavg", &load, NULL, NULL);
	return load ? strtol(strrchr(load, ' ') ?: "", NULL, 10) : 0;
}

GArray *process_threads(pid_t pid)
{
	return numbered_entries(proc_path(pid, "task").text);
}

static bool has_memory(pid_t thread)
{
	char target;

	return readlink(proc_path(thread, "exe").text, &target, 1) > 0 || errno == EACCES;
}

pid_t process_live_thread(pid_t pid)
{
	if (has_memory(pid))
		return pid;

	g_autoptr(GArray) threads = process_threads(pid);
	array_for_each(pid_t, thread, threads) {
		if (has_memory(*thread))
			return *thread;
	}
	return 0;
}

char *process_executable_link(pid_t pid)
{
	pid_t thread = process_live_thread(pid);
	const struct proc_path link = proc_path(thread, "exe");
	g_autofree char *path = g_file_read_link(link.text, NULL);
	g_autofree char *maps = is_loader(path) ? process_file(thread, "maps") : NULL;

	return loader_find_program(thread, maps) ?: g_strdup(link.text);
}

char *process_executable(pid_t pid)
{
	g_autofree char *link = process_executable_link(pid);
	char *path = g_file_read_link(link, NULL);

	if (path && g_str_has_suffix(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
	return path;
}

static bool check_executable(pid_t pid, pid_t thread, GError **error)
{
	owned_fd fd = open(proc_path(thread, "exe").text, O_RDONLY | O_CLOEXEC);
	unsigned char identity[EI_NIDENT];

	if (fd < 0 || read(fd, identity, sizeof(identity)) != sizeof(identity))
		return fail(error,
			    "cannot look into process %d: %m; run bpfprof as root, with sudo", pid);
	if (identity[EI_CLASS] != ELFCLASS64)
		return fail(error,
			    "process %d is a 32-bit program; only 64-bit ones can be profiled",
			    pid);
	return true;
}

bool process_check(pid_t pid, GError **error)
{
	pid_t owner = process_of_thread(pid);

	if (owner == 0)
		return fail(error, "there is no process %d; find the pid with 'pidof NAME'", pid);
	if (owner != pid)
		return fail(error, "%d is a thread of process %d; give that pid", pid, owner);
	if (pid == getpid())
		return fail(error, "process %d is this bpfprof; give another pid", pid);
	if (is_kernel_thread(pid))
		return fail(error, "%d is a kernel thread; only user programs can be profiled",
			    pid);

	pid_t thread = process_live_thread(pid);
	if (thread == 0)
		return fail(error, "process %d has exited", pid);
	return check_executable(pid, thread, error);
}

uint64_t process_cpu_ns(pid_t pid)
{
	clockid_t clock;

	return clock_getcpuclockid(pid, &clock) == 0 ? clock_ns(clock) : 0;
}
