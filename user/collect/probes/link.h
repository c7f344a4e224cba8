/* Probes planted in one process: by uprobe_multi, or by perf uprobes where that does not work. */
#pragma once

#include "base/cleanup.h"
#include "collect/kernel/kernel.h"

/* The kernel removes perf uprobes one at a time, each in about 0.1 s. */
#define MAX_PERF_UPROBES 256

struct probe_link;

bool probe_links_are_multi(void);

/*
 * Sets a function to call just before any probes are placed. There is at most one; NULL removes it.
 */
void probe_links_announce_to(void (*function)(void *listener), void *listener);

/*
 * Sets refused[i] for each offset that the kernel will not probe, and plants the rest. `group` is
 * for probe_links_cut_if(), and may be NULL.
 */
struct probe_link *probe_link_new(const struct uprobe_request *request, const void *group,
				  bool *refused, GError **error);

/* Returns at once. Another thread removes the probes, and then waits for the kernel. */
void probe_link_free(struct probe_link *link);
DEFINE_OWNED(probe_link, probe_link_free)

/*
 * Detaches the probes of the group's links, unless *is_due is 0. The links must still be freed. It
 * may be called from any thread, and never detaches a link made after *is_due was cleared.
 */
void probe_links_cut_if(const void *group, const volatile __u64 *is_due);

/* Waits until the kernel has removed the probes of every freed link. */
void probe_links_wait(void);
