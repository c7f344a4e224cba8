/* Spends the probes' share of the budget: plants them on cold code, and retires those that warm. */
#pragma once

#include "collect/probes/set.h"

struct schedule;

struct schedule *schedule_new(struct recording *recording, struct breaker *breaker);
void schedule_free(struct schedule *schedule);

/* Sets must be added in the order of their numbers. */
void schedule_add_set(struct schedule *schedule, struct probe_set *set);

/*
 * If the circuit breaker has tripped, notes that the probes are gone. Later ticks plant them again.
 */
void schedule_check_breaker(struct schedule *schedule);

/*
 * Charges the budget for linking the probes to one more process. If that is too much, removes them.
 */
void schedule_make_room_for_host(struct schedule *schedule, struct probe_set *set);

void schedule_see_branch(struct schedule *schedule, const struct probe_set *set,
			 const struct sampled_branch *branch);
void schedule_see_drain(struct schedule *schedule);

/* Called for a random sample of hits, in which `site` is picked in proportion to its cost. */
void schedule_see_hits(struct schedule *schedule, struct probe_set *set, uint32_t site);
void schedule_tick(struct schedule *schedule);

void schedule_take(struct schedule *schedule, struct profile *profile);
void schedule_peek(const struct schedule *schedule, struct profile *profile);
