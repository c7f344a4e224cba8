/*
 * Errors travel upward as GError, and main() prints each once, as one line. A message names the
 * action, the object and the cause, then the cure after a semicolon:
 *   cannot open /srv/app: Permission denied; run as root
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The codes of our error domain are the exit statuses. */
enum exit_status {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
};

/* Both set *error and return false, for `return fail(error, ...)`. The format may use %m. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_usage(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same, for functions that return a pointer. */
#define fail_null(...) (fail(__VA_ARGS__), NULL)

enum exit_status error_exit_status(const GError *error);
