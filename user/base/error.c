#include "base/error.h"

#include <errno.h>

static GQuark error_domain(void)
{
	return g_quark_from_static_string("bpfprof");
}

G_GNUC_PRINTF(3, 0)
static void set_error(GError **error, enum exit_status status, const char *format, va_list args)
{
	int saved_errno = errno;
	g_autofree char *message = g_strdup_vprintf(format, args);

	g_set_error_literal(error, error_domain(), status, message);
	errno = saved_errno;
}

bool fail(GError **error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	set_error(error, EXIT_FAILED, format, args);
	va_end(args);
	return false;
}

bool fail_usage(GError **error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	set_error(error, EXIT_USAGE, format, args);
	va_end(args);
	return false;
}

enum exit_status error_exit_status(const GError *error)
{
	return g_error_matches(error, error_domain(), EXIT_USAGE) ? EXIT_USAGE : EXIT_FAILED;
}
