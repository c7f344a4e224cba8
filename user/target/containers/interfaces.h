/* The ways to ask a runtime. Each adds what it is told to a table from containers_new(). */
#pragma once

#include "base/error.h"

/* Docker's Engine API. */
bool docker_list(const char *socket, GHashTable *containers, GError **error);

/* Kubernetes' CRI, and for containers that belong to no pod, containerd's own interface. */
bool cri_list(const char *socket, GHashTable *containers, GError **error);
