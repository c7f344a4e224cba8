/* Finds the processes that patterns name, by looking through /proc now and then. */
#pragma once

#include "base/cleanup.h"
#include "target/pattern.h"

struct discovery;

/*
 * `pattern` is the index of the first that matches. Returns whether it has taken the process, which
 * is then left alone until discovery_forget().
 */
typedef bool discovery_handler(void *data, pid_t pid, unsigned pattern);

struct discovery *discovery_new(void);
void discovery_free(struct discovery *discovery);
DEFINE_OWNED(discovery, discovery_free)

/*
 * Meant for once a second. A process is examined often while it is young, when it is likely to
 * exec or to be moved to its cgroup, and then seldom, so a crowded machine costs little more.
 */
void discovery_scan_for(struct discovery *discovery, GArray *patterns, discovery_handler *handle,
			void *data);

/* These make the next scan examine the process, or every one, as if it were new. */
void discovery_forget(struct discovery *discovery, pid_t pid);
void discovery_reset(struct discovery *discovery);
