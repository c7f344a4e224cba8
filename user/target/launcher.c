#include "target/launcher.h"

#include <glib.h>
#include <string.h>

#define TRACERS " strace ltrace gdb gdbserver "
#define LAUNCHERS                                                                                  \
	" sh ash bash dash ksh ksh93 mksh zsh csh tcsh fish busybox"                               \
	" env timeout time nice ionice chrt taskset numactl prlimit choom stdbuf nohup setsid"     \
	" setarch flock xargs chroot unshare nsenter cgexec coreutils"                             \
	" sudo doas su runuser setpriv gosu su-exec chpst"                                         \
	" tini tini-static docker-init dumb-init catatonit start-stop-daemon"                      \
	" make gmake ninja "

static bool is_among(const char *path, const char *names)
{
	g_autofree char *name = g_path_get_basename(path ?: "");
	g_autofree char *word = g_strconcat(" ", name, " ", NULL);

	return !strchr(name, ' ') && strstr(names, word);
}

bool is_launcher(const char *path)
{
	return is_among(path, LAUNCHERS) || is_tracer(path);
}

bool is_tracer(const char *path)
{
	return is_among(path, TRACERS);
}
