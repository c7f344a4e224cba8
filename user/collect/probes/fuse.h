/*
 * A circuit breaker for probes. The main loop can be held up by a terminal, a disk or a lock, while
 * a probe that has turned hot slows its target a thousandfold. So BPF adds up what hits cost, and
 * past a limit wakes a thread whose only job is to remove the probes.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/cleanup.h"
#include "base/error.h"

struct fuse;

/*
 * When it trips, it detaches the links that were made with it as their `group`. Its limit is 0
 * until breaker_allow().
 */
struct fuse *fuse_new(GError **error);
void fuse_free(struct fuse *fuse);

/* Call it before loading a BPF object whose hits are to be charged to it. */
void fuse_lend_maps(const struct fuse *fuse, struct bpf_object *object);

/* Sets it to trip once hits have cost this much more. */
void fuse_allow(struct fuse *fuse, uint64_t cost_ns);

/* The monotonic time at which it tripped, or 0. Its links are then gone, or about to be. */
uint64_t fuse_blown_at_ns(const struct fuse *fuse);

/* Call it once the links that it detached have been freed. */
void fuse_mend(struct fuse *fuse);
