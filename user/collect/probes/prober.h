/* The probes of one recording: which files have them, and which processes (their hosts). */
#pragma once

#include "collect/probes/set.h"

/* What differs between exact probes and those under a budget. */
struct prober_hooks {
	/* Called for each new set, before it has hosts, in the order of their numbers. */
	bool (*see_set)(void *data, struct probe_set *set, GError **error);
	/* Called just before a process that is safe to probe gets the set's probes. */
	void (*see_host)(void *data, struct probe_set *set);
};

struct prober {
	struct recording *recording;
	struct set_options set_options;
	const struct prober_hooks *hooks;
	void *data;
	GPtrArray *sets;
	GHashTable *sets_by_image; /* The value is NULL for an image that cannot be probed. */
	bool is_counting;
};

void prober_init(struct prober *prober, struct recording *recording, struct set_options options,
		 const struct prober_hooks *hooks, void *data);
void prober_done(struct prober *prober);

/* Probes all the processes. Fails if that is unsafe, or if the options choose no function. */
bool prober_start(struct prober *prober, GError **error);

/* Probes each chosen file that the process has mapped, or warns. */
void prober_add_host(struct prober *prober, struct member *member);
void prober_remove_host(struct prober *prober, struct member *member);
bool prober_has_host(const struct prober *prober, const struct member *member);

void prober_see_fork(struct prober *prober, struct member *parent, struct member *child,
		     bool shares_memory);

/* Removes the probes for good from any process that is being debugged. Call it often. */
void prober_avoid_debuggers(struct prober *prober);

void prober_count(struct prober *prober, bool is_counting);
void prober_stop(struct prober *prober);

bool prober_is_filling(const struct prober *prober);
void prober_drain(struct prober *prober);

/* After a drain: adds the counts to the open window. */
void prober_take(struct prober *prober);
void prober_peek(struct prober *prober);

void prober_add_progress(const struct prober *prober, struct recording_progress *progress);
