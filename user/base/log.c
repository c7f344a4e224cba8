#include "base/log.h"

#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <syslog.h>
#include <unistd.h>

#include "base/text.h"

#define ERASE_LINE "\r\033[K"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

static bool status_shown;

/* After Ctrl-S a write would wait, and a capture would neither be drained nor end. */
static bool terminal_is_ready(void)
{
	return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1;
}

static void erase_status(void)
{
	if (status_shown)
		fputs(ERASE_LINE, stderr);
	status_shown = false;
}

void log_status_clear(void)
{
	if (status_shown && terminal_is_ready())
		erase_status();
}

G_GNUC_PRINTF(4, 0)
static void emit(int priority, const char *prefix, const char *suffix, const char *format,
		 va_list args)
{
	g_autofree char *message = g_strdup_vprintf(format, args);
	g_autofree char *printable = text_printable(message);

	erase_status();
	if (g_log_writer_is_journald(STDERR_FILENO))
		fprintf(stderr, "<%d>%s\n", priority, printable);
	else
		fprintf(stderr, "%s%s%s", prefix, printable, suffix);
}

#define EMIT(priority, prefix, suffix, format)                                                     \
	do {                                                                                       \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		emit(priority, prefix, suffix, format, args);                                      \
		va_end(args);                                                                      \
	} while (0)

void log_info(const char *format, ...)
{
	EMIT(LOG_INFO, "", "\n", format);
}

void log_warning(const char *format, ...)
{
	EMIT(LOG_WARNING, "bpfprof: warning: ", "\n", format);
}

void log_error(const char *format, ...)
{
	EMIT(LOG_ERR, "bpfprof: ", "\n", format);
}

void log_debug(const char *format, ...)
{
	if (g_getenv("BPFPROF_DEBUG"))
		EMIT(LOG_DEBUG, "bpfprof: debug: ", "\n", format);
}

void log_status(const char *format, ...)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	/* A background job would write over the shell's prompt. */
	if (!isatty(STDERR_FILENO) || (foreground > 0 && foreground != getpgrp()) ||
	    !terminal_is_ready())
		return;
	EMIT(LOG_INFO, WRAP_OFF, WRAP_ON, format);
	status_shown = true;
}
