#include "target/containers/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "target/containers/container.h"
#include "target/containers/interfaces.h"

#define SCHEME "unix://"

static const struct interface {
	bool (*list)(const char *socket, GHashTable *containers, GError **error);
	/* The environment variable that names another socket, as for crictl and docker. */
	const char *variable;
	const char *const *usual_sockets;
} interfaces[] = {
	{cri_list, "CONTAINER_RUNTIME_ENDPOINT",
	 (const char *const[]){"/run/containerd/containerd.sock", "/run/crio/crio.sock",
			       "/run/cri-dockerd.sock", "/run/k3s/containerd/containerd.sock",
			       "/run/k0s/containerd.sock",
			       "/var/snap/microk8s/common/run/containerd.sock", NULL}},
	{docker_list, "DOCKER_HOST", (const char *const[]){"/run/docker.sock", NULL}},
};

static void runtime_clear(void *data)
{
	struct runtime *runtime = data;

	g_free(runtime->socket);
	g_hash_table_unref(runtime->containers);
	g_clear_error(&runtime->error);
}

static char *find_socket(const char *path)
{
	/*
	 * /var/run is an absolute link to /run, which would lead out of the host's root into our
	 * own.
	 */
	const char *direct = path + (g_str_has_prefix(path, "/var/run/") ? strlen("/var") : 0);
	g_autofree char *on_host = g_strconcat(HOST_ROOT, direct, NULL);

	if (faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0 || errno == EACCES)
		return g_strdup(path);
	return faccessat(AT_FDCWD, on_host, F_OK, AT_EACCESS) == 0 ? g_steal_pointer(&on_host)
								   : NULL;
}

static void ask(GArray *runtimes, const struct interface *interface, const char *path,
		bool is_named)
{
	char *socket = find_socket(path);

	if (!socket && !is_named)
		return;

	struct runtime runtime = {socket ?: g_strdup(path), containers_new(), NULL};
	g_autoptr(GError) cause = NULL;
	if (faccessat(AT_FDCWD, runtime.socket, W_OK, AT_EACCESS) != 0 && errno != EROFS)
		fail(&runtime.error, "cannot reach %s: %m; %s %s", path,
		     errno == EACCES ? "run bpfprof as" : "correct",
		     errno == EACCES ? "root" : interface->variable);
	else if (!interface->list(runtime.socket, runtime.containers, &cause))
		fail(&runtime.error,
		     "cannot list the containers at %s: %s; see that its runtime runs, or name "
		     "another in %s",
		     path, cause->message, interface->variable);
	g_array_append_val(runtimes, runtime);
}

GArray *runtimes_ask(void)
{
	GArray *runtimes = array_new(struct runtime);

	g_array_set_clear_func(runtimes, runtime_clear);
	for (size_t i = 0; i < G_N_ELEMENTS(interfaces); i++) {
		g_autofree char *value =
			g_strstrip(g_strdup(g_getenv(interfaces[i].variable) ?: ""));
		const char *named = value + (g_str_has_prefix(value, SCHEME) ? strlen(SCHEME) : 0);

		/* Any other address is of another machine, whose containers are not here. */
		if (*named == '/') {
			ask(runtimes, &interfaces[i], named, true);
			continue;
		}
		for (const char *const *path = interfaces[i].usual_sockets; *path; path++)
			ask(runtimes, &interfaces[i], *path, false);
	}
	return runtimes;
}
