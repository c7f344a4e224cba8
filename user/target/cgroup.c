#include "target/cgroup.h"

/* The fields of a line of mountinfo, before and after its " - ". */
enum {
	FIELD_ROOT = 3,
	FIELD_FOLDER
};
enum {
	FIELD_TYPE,
	FIELD_OPTIONS = 2
};

static void mount_clear(void *data)
{
	struct cgroup_mount *mount = data;

	g_free(mount->folder);
	g_free(mount->root);
	g_strfreev(mount->controllers);
}

static void add_mount(GArray *mounts, const char *line)
{
	const char *separator = strstr(line, " - cgroup");

	if (!separator)
		return;

	g_auto(GStrv) place = g_strsplit(line, " ", FIELD_FOLDER + 2);
	g_auto(GStrv) system = g_strsplit(separator + strlen(" - "), " ", 0);
	if (g_strv_length(place) <= FIELD_FOLDER || g_strv_length(system) <= FIELD_OPTIONS)
		return;

	/* The kernel escapes spaces and backslashes in these paths, in octal. */
	const struct cgroup_mount mount = {
		.folder = g_strcompress(place[FIELD_FOLDER]),
		.root = g_strcompress(place[FIELD_ROOT]),
		.controllers = strcmp(system[FIELD_TYPE], "cgroup2") == 0
				       ? g_strdupv((char *[]){CGROUP_V2, NULL})
				       : g_strsplit(system[FIELD_OPTIONS], ",", 0),
	};
	g_array_append_val(mounts, mount);
}

GArray *cgroup_mounts_parse(const char *mountinfo)
{
	g_autofree char *copy = g_strdup(mountinfo);
	GArray *mounts = array_new(struct cgroup_mount);

	g_array_set_clear_func(mounts, mount_clear);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
		add_mount(mounts, line);
	return mounts;
}

static void membership_clear(void *data)
{
	struct cgroup_membership *membership = data;

	g_free(membership->hierarchy);
	g_free(membership->path);
}

GArray *cgroup_memberships_parse(const char *text)
{
	g_autofree char *copy = g_strdup(text);
	GArray *memberships = array_new(struct cgroup_membership);

	g_array_set_clear_func(memberships, membership_clear);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");

		const char *controllers = strsep(&line, ":");
		if (!line)
			continue;

		const struct cgroup_membership membership = {
			g_strndup(controllers, strcspn(controllers, ",")), g_strdup(line)};
		g_array_append_val(memberships, membership);
	}
	return memberships;
}

bool cgroup_mount_shows(const struct cgroup_mount *mount, const char *hierarchy)
{
	return g_strv_contains((const char *const *)mount->controllers, hierarchy);
}

const char *path_below(const char *path, const char *top)
{
	size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);

	if (strncmp(path, top, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return strcmp(path + length, "/") == 0 ? "" : path + length;
}
