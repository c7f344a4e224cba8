#include "service/s3/credential_process.h"

#include <glib-unix.h>
#include <poll.h>
#include <sys/wait.h>

#include "service/s3/deadline.h"

#define LONGEST_RUN_SECONDS 60
#define POLL_MS 10

/* Reads what is available without blocking, and closes the pipe at the end of the file. */
static void read_some(int *pipe, GString *output)
{
	char buffer[4096];
	ssize_t size = -1;

	while (output->len <= KEYS_SIZE_LIMIT && (size = read(*pipe, buffer, sizeof(buffer))) > 0)
		g_string_append_len(output, buffer, size);
	if (size == 0)
		close_fd(pipe);
}

static bool may_go_on(const GString *output, int64_t end_us, const _Atomic int64_t *deadline_us,
		      GError **error)
{
	if (output->len > KEYS_SIZE_LIMIT)
		return fail(error, "it prints over %d MiB", KEYS_SIZE_LIMIT >> 20);
	if (g_get_monotonic_time() > end_us)
		return fail(error, "it has not ended after %d s", LONGEST_RUN_SECONDS);
	return !deadline_has_passed(deadline_us) || fail(error, "there is no time left");
}

/*
 * Waits for the program to exit and not for the pipe to close, because a background agent that the
 * program has started may keep the pipe open.
 */
static bool collect(pid_t pid, int *pipe, GString *output, const _Atomic int64_t *deadline_us,
		    GError **error)
{
	int64_t end_us = g_get_monotonic_time() + LONGEST_RUN_SECONDS * G_TIME_SPAN_SECOND;
	int status = 0;

	for (bool has_ended = false; !has_ended;) {
		poll(&(struct pollfd){*pipe, POLLIN, 0}, 1, POLL_MS);
		has_ended = waitpid(pid, &status, WNOHANG) != 0;
		read_some(pipe, output);
		if (may_go_on(output, end_us, deadline_us, error))
			continue;
		if (!has_ended) {
			kill(pid, SIGKILL);
			waitpid(pid, NULL, 0);
		}
		return false;
	}
	if (WIFSIGNALED(status))
		return fail(error, "it died of signal %d", WTERMSIG(status));
	return status == 0 ||
	       fail(error, "it ended with status %d; run it by hand to see its messages",
		    WEXITSTATUS(status));
}

struct keys *credential_process_run(const char *command, const _Atomic int64_t *deadline_us,
				    GError **error)
{
	g_autoptr(GString) output = g_string_new(NULL);
	g_auto(GStrv) words = NULL;
	owned_fd pipe = -1;
	GPid pid;

	if (!g_shell_parse_argv(command, NULL, &words, NULL))
		return fail_null(error, "its quotes do not match");
	if (!g_spawn_async_with_pipes(NULL, words, NULL,
				      G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
					      G_SPAWN_STDERR_TO_DEV_NULL,
				      NULL, NULL, &pid, NULL, &pipe, NULL, NULL))
		return fail_null(error, "it cannot be started; give the full path of a program, "
					"in quotes if it has a space");
	g_unix_set_fd_nonblocking(pipe, TRUE, NULL);
	return collect(pid, &pipe, output, deadline_us, error)
		       ? keys_from_json(output, KEYS_OF_PROCESS, error)
		       : NULL;
}
