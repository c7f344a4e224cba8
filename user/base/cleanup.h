/*
 * Scope-bound resources, so that error paths are bare returns. GLib's types have g_autoptr() and
 * g_autofree; ours have owned(). g_steal_pointer() and g_steal_fd() hand ownership on.
 */
#pragma once

#include <errno.h>
#include <glib.h>
#include <unistd.h>

/* `owned(profile) profile = ...;` declares a struct profile * that is freed with its scope. */
#define owned(name) __attribute__((cleanup(name##_cleanup))) struct name *

#define DEFINE_OWNED(name, destructor)                                                             \
	static inline void name##_cleanup(struct name **object)                                    \
	{                                                                                          \
		if (*object)                                                                       \
			destructor(*object);                                                       \
	}

static inline void close_fd(int *fd)
{
	int saved_errno = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved_errno;
}

#define owned_fd __attribute__((cleanup(close_fd))) int
