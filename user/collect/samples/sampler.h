/* Takes samples of branch records, at a rate that costs a given share of each thread's time. */
#pragma once

#include "collect/drain.h"
#include "collect/samples/source.h"
#include "collect/tracker.h"
#include "sampling.h"

struct capture;
struct sampler;

/* The events of one process, which its later threads and children inherit. Counted references. */
struct sample_events;

struct sampler *sampler_new(const struct capture *capture, double share, GError **error);
void sampler_free(struct sampler *sampler);
DEFINE_OWNED(sampler, sampler_free)

const struct sample_source *sampler_source(const struct sampler *sampler);
struct drain *sampler_drain(struct sampler *sampler);

/* Since the sampler was made. Its cost_ns includes the interrupts. */
struct sampler_statistics sampler_statistics(const struct sampler *sampler);

uint64_t sampler_interrupt_ns(const struct sampler *sampler);

/* Events that are opened from now on, and their heirs, stop at an exec. */
void sampler_end_at_exec(struct sampler *sampler);

/* Adds to *missed_threads those that started meanwhile, and may not have inherited an event. */
struct sample_events *sampler_open(struct sampler *sampler, pid_t pid, uint64_t *missed_threads,
				   GError **error);
struct sample_events *sample_events_ref(struct sample_events *events);
void sample_events_unref(struct sample_events *events);
DEFINE_OWNED(sample_events, sample_events_unref)

/* Call it often: fits the rate to what samples have cost lately. */
void sampler_adjust(struct sampler *sampler, double share);
