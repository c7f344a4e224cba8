#include "target/launcher.h"

#include <glib.h>
#include <string.h>

/* Debuggers and tracers are left out: they cannot trace what bpfprof holds. */
#define LAUNCHERS                                                                                  \
	" sh ash bash dash ksh ksh93 mksh zsh csh tcsh fish busybox"                               \
	" env timeout time nice ionice chrt taskset numactl prlimit choom stdbuf nohup setsid"     \
	" setarch flock xargs chroot unshare nsenter cgexec coreutils"                             \
	" sudo doas su runuser setpriv gosu su-exec chpst"                                         \
	" tini tini-static docker-init dumb-init catatonit start-stop-daemon"                      \
	" make gmake ninja "

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool is_launcher(const char *path)
{
	g_autofree char *word = path ? g_strconcat(" ", base_name(path), " ", NULL) : NULL;

	return word && !strchr(base_name(path), ' ') && strstr(LAUNCHERS, word);
}

bool is_loader(const char *path)
{
	const char *name = path ? base_name(path) : "";

	return (g_str_has_prefix(name, "ld-") || g_str_has_prefix(name, "ld.")) &&
	       strstr(name, ".so");
}
