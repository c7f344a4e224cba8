/* Messages for the user: one line each on stderr, with control characters made visible. */
#pragma once

#include <glib.h>
#include <stdbool.h>

void log_info(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Shown only when BPFPROF_DEBUG is set. */
void log_debug(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* On a terminal, a line that the next status or message overwrites. Elsewhere, nothing. */
void log_status(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_status_clear(void);

/*
 * While this is set, messages that a stopped terminal or a full pipe cannot take are kept, up to
 * 1 MiB.
 */
void log_never_wait(bool never);

/* Writes what it can of the messages that were kept. */
void log_flush(void);
