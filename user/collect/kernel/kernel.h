/* What this kernel lets this user do. Every answer comes from trying. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"

/* Missing from the headers of Linux 6.1. */
#define ATTACH_UPROBE_MULTI ((enum bpf_attach_type)48)

/* Fails, with the cure, unless we may load tracing programs. Call it before any other BPF call. */
bool kernel_prepare(GError **error);

/* Loads a uprobe program that does nothing. Returns a descriptor, or -1 with errno. */
int kernel_load_empty_program(enum bpf_attach_type attach_type);

/* For a BPF or perf call that has just failed: `action` completes "cannot ...". */
bool kernel_fail(GError **error, const char *action);

enum uprobe_support {
	UPROBE_MULTI_MISSING,
	UPROBE_MULTI_ONE_THREAD, /* Its pid filter passes only the main thread. */
	UPROBE_MULTI_WORKS,
};

enum uprobe_support kernel_uprobe_support(void);

struct uprobe_request {
	int program;
	const char *path;
	pid_t pid;
	const uint64_t *offsets, *cookies;
	unsigned count;
};

/* Both return a descriptor, or -1 with errno. The second takes only the first offset. */
int kernel_link_uprobes(const struct uprobe_request *request);
int kernel_link_perf_uprobe(const struct uprobe_request *request);

/* Runs an iterator program over the chosen tasks, and reads what it writes. -1 with errno if not.
 */
ssize_t kernel_iterate(struct bpf_program *program, union bpf_iter_link_info tasks, void *output,
		       size_t size);

/* Maps the content of an array with BPF_F_MMAPABLE into memory. Free it with g_bytes_unref(). */
GBytes *kernel_map_memory(const struct bpf_map *map, GError **error);

/* Before loading `object`: makes it use this map in place of its own of the same name, if any. */
void kernel_share_map(const struct bpf_map *map, struct bpf_object *object);
