#include "base/log.h"

#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <syslog.h>
#include <unistd.h>

#include "base/text.h"

#define ERASE_LINE "\r\033[K"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

#define MOST_WAITING_BYTES (1 << 20)

static GMutex lock; /* It guards the next three variables. */
static bool status_shown, must_not_wait;
static GString *waiting;

/*
 * After Ctrl-S a write to the terminal blocks, and the capture could then neither read its maps nor
 * end.
 */
static bool terminal_is_ready(void)
{
	return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1;
}

/* A pipe that polls as writable takes PIPE_BUF bytes without blocking. */
static void write_waiting(void)
{
	while (waiting && waiting->len > 0 && (!must_not_wait || terminal_is_ready())) {
		size_t size = must_not_wait ? MIN(waiting->len, PIPE_BUF) : waiting->len;

		fwrite(waiting->str, 1, size, stderr);
		g_string_erase(waiting, 0, size);
	}
}

static void put(const char *text, bool is_status)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

	waiting = waiting ?: g_string_new(NULL);
	if (waiting->len < MOST_WAITING_BYTES)
		g_string_append_printf(waiting, "%s%s", status_shown ? ERASE_LINE : "", text);
	status_shown = is_status;
	write_waiting();
}

void log_never_wait(bool never)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

	must_not_wait = never;
	write_waiting();
}

void log_flush(void)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

	write_waiting();
}

void log_status_clear(void)
{
	put("", false);
}

G_GNUC_PRINTF(4, 0)
static void emit(int priority, const char *prefix, bool is_status, const char *format, va_list args)
{
	g_autofree char *message = g_strdup_vprintf(format, args);
	g_autofree char *printable = text_printable(message);
	g_autofree char *line =
		g_log_writer_is_journald(STDERR_FILENO)
			? g_strdup_printf("<%d>%s\n", priority, printable)
			: g_strconcat(prefix, printable, is_status ? WRAP_ON : "\n", NULL);

	put(line, is_status);
}

#define EMIT(priority, prefix, is_status, format)                                                  \
	do {                                                                                       \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		emit(priority, prefix, is_status, format, args);                                   \
		va_end(args);                                                                      \
	} while (0)

void log_info(const char *format, ...)
{
	EMIT(LOG_INFO, "", false, format);
}

void log_warning(const char *format, ...)
{
	EMIT(LOG_WARNING, "bpfprof: warning: ", false, format);
}

void log_error(const char *format, ...)
{
	EMIT(LOG_ERR, "bpfprof: ", false, format);
}

void log_debug(const char *format, ...)
{
	if (g_getenv("BPFPROF_DEBUG"))
		EMIT(LOG_DEBUG, "bpfprof: debug: ", false, format);
}

void log_status(const char *format, ...)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	/* A background job shows no status, because that would overwrite the shell's prompt. */
	if (!isatty(STDERR_FILENO) || (foreground > 0 && foreground != getpgrp()) ||
	    !terminal_is_ready())
		return;
	EMIT(LOG_INFO, WRAP_OFF, true, format);
}
