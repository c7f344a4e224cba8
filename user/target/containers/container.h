/* A container, as its runtime describes it. */
#pragma once

#include "base/array.h"

struct container {
	char *id;
	char *name;
	char *service; /* Of Compose or Swarm, or NULL. */
	char *pod;     /* NULL outside Kubernetes, like the next two. */
	char *namespace;
	char *owner; /* The Deployment or other controller of the pod, or else the pod. */
	/* A name that all replicas share. Once escaped, it can name a folder. */
	char *workload;
	GHashTable *labels; /* The pod's, or else its own. */
};

/* From key to value. It owns both. */
GHashTable *labels_new(void);

/* Both add a reference to `labels`. */
struct container *container_new(const char *id, const char *name, GHashTable *labels);
struct container *container_new_in_pod(const char *id, const char *name, const char *namespace,
				       const char *pod, GHashTable *labels);
void container_free(struct container *container);

/* From a key of container_keys_in() to struct container. It owns both. */
GHashTable *containers_new(void);

/*
 * Lists the keys that a container with this cgroup may have, outermost first. They are ids of 64
 * digits, and the NAMESPACE/ID by which containerd names other containers.
 */
void container_keys_in(const char *cgroup, GPtrArray *keys);
