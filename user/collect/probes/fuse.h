/*
 * The main loop can be held up by a terminal, a disk or a lock, while a probe that has turned hot
 * slows its target a thousandfold. So BPF watches what hits cost, and past a limit wakes a thread
 * that does nothing but take the probes out.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/cleanup.h"
#include "base/error.h"

struct fuse;

/* It cuts the links that name it as their group. It allows nothing until fuse_allow(). */
struct fuse *fuse_new(GError **error);
void fuse_free(struct fuse *fuse);

/* Before loading a BPF object whose hits are to count toward it. */
void fuse_lend_maps(const struct fuse *fuse, struct bpf_object *object);

/* It will blow once hits have cost this much more. */
void fuse_allow(struct fuse *fuse, uint64_t cost_ns);

/* The monotonic time at which it blew, or 0. Its links are then as good as gone. */
uint64_t fuse_blown_at_ns(const struct fuse *fuse);

/* Once those links have been freed. */
void fuse_mend(struct fuse *fuse);
