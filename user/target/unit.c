#include "target/unit.h"

#include <string.h>

#include "target/cgroup.h"
#include "target/process.h"

#define SYSTEMD_V1 "name=systemd"
#define INIT_SCOPE "/init.scope"

static char *path_in(const char *hierarchy, const char *text)
{
	g_autoptr(GArray) groups = cgroup_memberships_parse(text);

	array_for_each(const struct cgroup_membership, group, groups) {
		if (strcmp(group->hierarchy, hierarchy) == 0)
			return g_strdup(group->path);
	}
	return g_strdup("");
}

static bool holds_processes(const char *name)
{
	const char *type = strrchr(name, '.');

	return type && type > name &&
	       g_strv_contains(
		       (const char *[]){".service", ".scope", ".socket", ".mount", ".swap", NULL},
		       type);
}

static char *unit_in(const char *hierarchy, const char *text, const char *text_of_init)
{
	g_autofree char *path = path_in(hierarchy, text), *top = path_in(hierarchy, text_of_init);

	/* In a container, systemd's tree starts below the root of the hierarchy. */
	if (g_str_has_suffix(top, INIT_SCOPE))
		top[strlen(top) - strlen(INIT_SCOPE)] = '\0';

	g_auto(GStrv) names = g_strsplit(path_below(path, top) ?: path, "/", 0);
	for (char **at = names; *at; at++) {
		/* systemd puts a _ before a name that could be taken for one of the kernel's. */
		const char *name = *at + (**at == '_');

		if (*name && !g_str_has_suffix(name, ".slice"))
			return holds_processes(name) ? g_strdup(name) : NULL;
	}
	return NULL;
}

/* Under version 1, systemd has a hierarchy of its own. */
char *unit_of_cgroups(const char *text, const char *text_of_init)
{
	return unit_in(CGROUP_V2, text, text_of_init) ?: unit_in(SYSTEMD_V1, text, text_of_init);
}

char *unit_of_process(pid_t pid)
{
	g_autofree char *text = process_file(pid, "cgroup");
	g_autofree char *text_of_init = process_file(1, "cgroup");

	return unit_of_cgroups(text, text_of_init);
}
