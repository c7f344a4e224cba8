#include "target/containers/container.h"

#include "target/containers/workload.h"

#define ID_DIGITS 64

GHashTable *labels_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static struct container *container_of(const char *id, const char *name, GHashTable *labels)
{
	struct container *container = g_new(struct container, 1);

	*container = (struct container){
		.id = g_strdup(id),
		.name = g_strdup(name),
		.labels = g_hash_table_ref(labels),
	};
	return container;
}

struct container *container_new(const char *id, const char *name, GHashTable *labels)
{
	struct container *container = container_of(id, name, labels);
	const char *project = g_hash_table_lookup(labels, "com.docker.compose.project");
	const char *compose_service = g_hash_table_lookup(labels, "com.docker.compose.service");
	const char *swarm_service = g_hash_table_lookup(labels, "com.docker.swarm.service.name");

	/*
	 * Compose also puts these labels on the images that it builds, so a container that
	 * something else started from such an image has them too.
	 */
	if (!swarm_service && project && compose_service &&
	    g_hash_table_contains(labels, "com.docker.compose.oneoff")) {
		container->service = g_strdup(compose_service);
		container->workload =
			workload_name((const char *[]){project, compose_service, NULL});
	} else {
		container->service = g_strdup(swarm_service);
		container->workload = workload_name((const char *[]){swarm_service ?: name, NULL});
	}
	return container;
}

struct container *container_new_in_pod(const char *id, const char *name, const char *namespace,
				       const char *pod, GHashTable *labels)
{
	struct container *container = container_of(id, name, labels);

	container->pod = g_strdup(pod);
	container->namespace = g_strdup(namespace);
	container->owner = workload_owner_of_pod(pod, labels);
	container->workload =
		workload_name((const char *[]){namespace, container->owner, name, NULL});
	return container;
}

void container_free(struct container *container)
{
	g_free(container->id);
	g_free(container->name);
	g_free(container->service);
	g_free(container->pod);
	g_free(container->namespace);
	g_free(container->owner);
	g_free(container->workload);
	g_hash_table_unref(container->labels);
	g_free(container);
}

GHashTable *containers_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
				     (GDestroyNotify)container_free);
}

/* A group is named ID, RUNTIME-ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID. */
static char *id_in(const char *group)
{
	size_t end = strlen(group) - (g_str_has_suffix(group, ".scope") ? strlen(".scope") : 0);
	size_t start = end;

	while (start > 0 && g_ascii_isxdigit(group[start - 1]))
		start--;
	/*
	 * CRI-O's monitor process, conmon, has a cgroup with the container's id but is not part of
	 * it.
	 */
	return end - start == ID_DIGITS && !strstr(group, "-conmon-")
		       ? g_strndup(group + start, ID_DIGITS)
		       : NULL;
}

void container_keys_in(const char *cgroup, GPtrArray *keys)
{
	g_auto(GStrv) groups = g_strsplit(cgroup + strspn(cgroup, "/"), "/", 0);

	if (groups[0] && groups[1] && !g_str_has_suffix(groups[0], ".slice"))
		g_ptr_array_add(keys, g_strconcat(groups[0], "/", groups[1], NULL));
	for (char **group = groups; *group; group++) {
		char *id = id_in(*group);

		if (id)
			g_ptr_array_add(keys, id);
	}
}
