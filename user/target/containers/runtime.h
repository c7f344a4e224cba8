/* The container runtimes of this machine. bpfprof only ever asks them for lists. */
#pragma once

#include "base/array.h"
#include "base/error.h"

struct runtime {
	char *socket;
	GHashTable *containers; /* From containers_new(). */
	GError *error;		/* Set if it did not answer. */
};

/* Of struct runtime: one for each socket that is there. It can take seconds. */
GArray *runtimes_ask(void);

/* What to say if there is none. */
#define NO_RUNTIME                                                                                 \
	"found no socket of Docker, containerd or CRI-O; name it in DOCKER_HOST or "               \
	"CONTAINER_RUNTIME_ENDPOINT, as unix:///PATH, or in a container share the host's pids"
