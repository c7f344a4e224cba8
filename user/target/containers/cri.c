#include "runtimes.pb-c.h"
#include "target/containers/container.h"
#include "target/containers/interfaces.h"
#include "target/containers/request.h"

#define CRI "/runtime.v1.RuntimeService/"
#define CONTAINERD "/containerd.services."
#define CONTAINER_RUNNING 1
#define NAMESPACE_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_."

static GHashTable *labels_of(Runtimes__Label *const *entries, size_t count)
{
	GHashTable *labels = labels_new();

	for (size_t i = 0; i < count; i++)
		g_hash_table_insert(labels, g_strdup(entries[i]->key), g_strdup(entries[i]->value));
	return labels;
}

/* This and the next function return false without an error if the socket has another interface. */
static bool list_pods(const char *socket, GHashTable *containers, GError **error)
{
	/*
	 * Containers are listed before pods, so that every container's pod already exists by then.
	 */
	owned_message Runtimes__PodContainers *list = request_call(
		socket, CRI "ListContainers", NULL, &runtimes__pod_containers__descriptor, error);
	owned_message Runtimes__Pods *pods = list ? request_call(socket, CRI "ListPodSandbox", NULL,
								 &runtimes__pods__descriptor, error)
						  : NULL;
	g_autoptr(GHashTable) pods_by_id = g_hash_table_new(g_str_hash, g_str_equal);

	if (!pods)
		return false;
	for (size_t i = 0; i < pods->n_pods; i++)
		g_hash_table_insert(pods_by_id, pods->pods[i]->id, pods->pods[i]);
	for (size_t i = 0; i < list->n_containers; i++) {
		const Runtimes__PodContainers__Container *entry = list->containers[i];
		const Runtimes__Pods__Pod *pod = g_hash_table_lookup(pods_by_id, entry->pod_id);

		/* A container that is not running yet holds only a process of the runtime's own. */
		if (entry->state != CONTAINER_RUNNING || !entry->metadata || !pod || !pod->metadata)
			continue;

		g_autoptr(GHashTable) labels = labels_of(pod->labels, pod->n_labels);
		g_hash_table_insert(containers, g_strdup(entry->id),
				    container_new_in_pod(entry->id, entry->metadata->name,
							 pod->metadata->namespace_name,
							 pod->metadata->name, labels));
	}
	return true;
}

static bool list_namespace(const char *socket, const char *namespace, GHashTable *containers,
			   GError **error)
{
	g_autofree char *header = g_strconcat("containerd-namespace: ", namespace, NULL);
	owned_message Runtimes__Containers *list =
		request_call(socket, CONTAINERD "containers.v1.Containers/List", header,
			     &runtimes__containers__descriptor, error);

	for (size_t i = 0; list && i < list->n_containers; i++) {
		const Runtimes__Containers__Container *entry = list->containers[i];
		g_autoptr(GHashTable) labels = labels_of(entry->labels, entry->n_labels);
		const char *name = g_hash_table_lookup(labels, "nerdctl/name") ?: entry->id;

		/* The second key is for a group that systemd made. */
		g_hash_table_insert(containers, g_strconcat(namespace, "/", entry->id, NULL),
				    container_new(entry->id, name, labels));
		g_hash_table_insert(containers, g_strdup(entry->id),
				    container_new(entry->id, name, labels));
	}
	return list;
}

static bool list_namespaces(const char *socket, GHashTable *containers, GError **error)
{
	owned_message Runtimes__Namespaces *list =
		request_call(socket, CONTAINERD "namespaces.v1.Namespaces/List", NULL,
			     &runtimes__namespaces__descriptor, error);

	for (size_t i = 0; list && i < list->n_namespaces; i++) {
		const char *name = list->namespaces[i]->name;

		/*
		 * These namespaces are skipped, since only Kubernetes and Docker know their
		 * containers' names.
		 */
		if (strcmp(name, "k8s.io") == 0 || strcmp(name, "moby") == 0 ||
		    name[strspn(name, NAMESPACE_CHARACTERS)])
			continue;
		if (!list_namespace(socket, name, containers, error))
			return false;
	}
	return list;
}

bool cri_list(const char *socket, GHashTable *containers, GError **error)
{
	g_autoptr(GError) cause = NULL;
	bool has_pods = list_pods(socket, containers, &cause);
	bool has_namespaces = !cause && list_namespaces(socket, containers, &cause);

	if (cause)
		return fail(error, "%s", cause->message);
	return has_pods || has_namespaces || fail(error, "it does not have version 1 of the CRI");
}
