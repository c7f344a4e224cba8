/* Probes planted in one process: by uprobe_multi, or by perf uprobes where that does not work. */
#pragma once

#include "base/cleanup.h"
#include "collect/kernel.h"

/* The kernel removes perf uprobes one at a time, each in about 0.1 s. */
#define MAX_PERF_UPROBES 256

struct probe_link;

bool probe_links_are_multi(void);

/* Sets refused[i] for each offset that the kernel will not probe, and plants the rest. */
struct probe_link *probe_link_new(const struct uprobe_request *request, bool *refused,
				  GError **error);

/* Returns at once. Another thread removes the probes, and then waits for the kernel. */
void probe_link_free(struct probe_link *link);
DEFINE_OWNED(probe_link, probe_link_free)

/* Until every freed link is gone. */
void probe_links_wait(void);
