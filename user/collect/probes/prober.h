/* All the probes of one recording: which files have them, and which processes. */
#pragma once

#include "collect/state.h"

struct prober *prober_new(struct recording *recording);
void prober_free(struct prober *prober);

/* Fails if the options choose no function. Counting begins with prober_resume(). */
bool prober_start(struct prober *prober, GError **error);
void prober_tick(struct prober *prober);
void prober_withdraw(struct prober *prober);
void prober_stop(struct prober *prober);

/* An exact capture counts nothing between these, so that each window adds up. */
void prober_pause(struct prober *prober);
void prober_resume(struct prober *prober);

void prober_see_mappings(struct prober *prober, struct member *member);
void prober_see_fork(struct prober *prober, struct member *parent, struct member *child,
		     bool shares_memory);
void prober_see_main_thread_exit(struct prober *prober, struct member *member);
void prober_see_exit(struct prober *prober, struct member *member);
void prober_see_hits(struct prober *prober, uint32_t set, uint32_t site);
void prober_see_branch(struct prober *prober, const struct image *target,
		       const struct sampled_branch *branch);

/* Whether the function's entry has a probe. For NULL, whether any of the file's may. */
bool prober_counts(const struct prober *prober, const struct image *image,
		   const struct function *function);

/* The share of the budget that samples must leave to probes. */
double prober_share(const struct prober *prober);

bool prober_is_filling(const struct prober *prober);
void prober_drain(struct prober *prober);

/* After a drain: adds the counts to the open window. */
void prober_take(struct prober *prober);

void prober_add_progress(const struct prober *prober, struct recording_progress *progress);
