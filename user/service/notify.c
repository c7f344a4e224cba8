#include "service/notify.h"

#include <glib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"

void notify_manager(const char *format, ...)
{
	const char *path = g_getenv("NOTIFY_SOCKET") ?: "";
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	size_t length = strlen(path);
	va_list arguments;

	if ((*path != '/' && *path != '@') || length > sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, length);
	if (*path == '@') /* An abstract address. */
		address.sun_path[0] = '\0';

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	owned_fd fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	(void)sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
		     offsetof(struct sockaddr_un, sun_path) + length);
}

uint64_t notify_watchdog_us(void)
{
	const char *watched = g_getenv("WATCHDOG_PID");

	if (watched && g_ascii_strtoll(watched, NULL, 10) != getpid())
		return 0;
	return g_ascii_strtoull(g_getenv("WATCHDOG_USEC") ?: "", NULL, 10);
}
