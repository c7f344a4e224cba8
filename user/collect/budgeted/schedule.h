/* Spends the probes' share of the budget: plants them on cold code, and retires those that warm. */
#pragma once

#include "collect/probes/set.h"

struct schedule;

struct schedule *schedule_new(struct recording *recording, struct fuse *fuse);
void schedule_free(struct schedule *schedule);

/* Sets must be added in the order of their numbers. */
void schedule_add_set(struct schedule *schedule, struct probe_set *set);

/* If the fuse has blown, takes note that the probes are gone. Ticks plant them anew. */
void schedule_check_fuse(struct schedule *schedule);

/* Pays for the probes' links to one more process, or else takes the probes out. */
void schedule_make_room_for_host(struct schedule *schedule, struct probe_set *set);

void schedule_see_branch(struct schedule *schedule, const struct probe_set *set,
			 const struct sampled_branch *branch);
void schedule_see_drain(struct schedule *schedule);

/* `site` is that of a hit, picked at random in proportion to cost. */
void schedule_see_hits(struct schedule *schedule, struct probe_set *set, uint32_t site);
void schedule_tick(struct schedule *schedule);

void schedule_take(struct schedule *schedule, struct profile *profile);
void schedule_peek(const struct schedule *schedule, struct profile *profile);
