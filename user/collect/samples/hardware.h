/*
 * Reads the hardware's branch records on each CPU, and checks that they keep coming and stay cheap.
 */
#pragma once

#include <bpf/libbpf.h>

#include "collect/samples/source.h"
#include "hardware_stack.h"

/* The timer only has to measure time, so most interrupts go to the records. */
#define STACKS_PER_TICK 4

struct hardware;

/* The first three arguments must outlive it. Until it stops, the timer does not look ahead. */
struct hardware *hardware_start(const struct sample_source *source,
				const struct bpf_program *program, struct hardware_state *state,
				uint64_t tick_ns, GError **error);
void hardware_stop(struct hardware *hardware);

/* Call it often, with the timers' period. */
void hardware_adjust(struct hardware *hardware, uint64_t tick_ns);

/* The largest share of any CPU's time that the hardware lately added to context switches. */
double hardware_switching_share(const struct hardware *hardware);

/* Fails, with the cause, if records have stopped, or switches cost more than `allowed_share`. */
bool hardware_check(struct hardware *hardware, double allowed_share, GError **error);
