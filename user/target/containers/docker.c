#include <jansson.h>

#include "target/containers/container.h"
#include "target/containers/interfaces.h"
#include "target/containers/request.h"

/*
 * Picks the container's own name. Its other names, such as /app/db, are what linked containers call
 * it.
 */
static const char *own_name(const json_t *names)
{
	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));

		if (name && *name == '/' && !strchr(name + 1, '/'))
			return name + 1;
	}
	return NULL;
}

static void add_container(GHashTable *containers, const json_t *entry)
{
	const char *id = json_string_value(json_object_get(entry, "Id"));
	g_autoptr(GHashTable) labels = labels_new();
	const char *key;
	json_t *value;

	json_object_foreach(json_object_get(entry, "Labels"), key, value) g_hash_table_insert(
		labels, g_strdup(key), g_strdup(json_string_value(value) ?: ""));
	/* A pod's containers are skipped, as cri-dockerd describes them better. */
	if (id && !g_hash_table_contains(labels, "io.kubernetes.docker.type"))
		g_hash_table_insert(
			containers, g_strdup(id),
			container_new(id, own_name(json_object_get(entry, "Names")) ?: id, labels));
}

bool docker_list(const char *socket, GHashTable *containers, GError **error)
{
	g_autoptr(GBytes) body = request_get(socket, "/containers/json", error);

	if (!body)
		return false;

	json_auto_t *list = json_loadb(g_bytes_get_data(body, NULL), g_bytes_get_size(body),
				       JSON_ALLOW_NUL, NULL);
	for (size_t i = 0; i < json_array_size(list); i++)
		add_container(containers, json_array_get(list, i));
	return json_is_array(list) || fail(error, "the answer is no list of containers");
}
