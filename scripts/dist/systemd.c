/* libsystemd has no static form. */
#include <errno.h>
#include <glib.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-login.h>

#include "service/notify.h"
#include "target/unit.h"

int sd_notify(int unset G_GNUC_UNUSED, const char *state)
{
	notify_manager("%s", state);
	return 0;
}

int sd_notifyf(int unset, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *state = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return sd_notify(unset, state);
}

int sd_watchdog_enabled(int unset G_GNUC_UNUSED, uint64_t *usec)
{
	return (*usec = notify_watchdog_us()) > 0;
}

int sd_pid_get_unit(pid_t pid, char **unit)
{
	return (*unit = unit_of_process(pid)) ? 0 : -ENODATA;
}
