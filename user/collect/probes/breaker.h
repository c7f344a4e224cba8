/*
 * A circuit breaker for probes. The main loop can be held up by a terminal, a disk or a lock, while
 * a probe that has turned hot slows its target a thousandfold. So BPF adds up what hits cost, and
 * past a limit wakes a thread whose only job is to remove the probes.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/cleanup.h"
#include "base/error.h"

struct breaker;

/*
 * When it trips, it detaches the links that were made with it as their `group`. Its limit is 0
 * until breaker_allow().
 */
struct breaker *breaker_new(GError **error);
void breaker_free(struct breaker *breaker);

/* Call it before loading a BPF object whose hits are to be charged to it. */
void breaker_share_maps(const struct breaker *breaker, struct bpf_object *object);

/* Sets it to trip once hits have cost this much more. */
void breaker_allow(struct breaker *breaker, uint64_t cost_ns);

/* The monotonic time at which it tripped, or 0. Its links are then gone, or about to be. */
uint64_t breaker_tripped_at_ns(const struct breaker *breaker);

/* Call it once the links that it detached have been freed. */
void breaker_reset(struct breaker *breaker);
