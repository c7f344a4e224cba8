/* Converts the counts of one file's probes from process addresses to locations. */
#pragma once

#include "collect/probes/contexts.h"
#include "probing.h"

struct tallies {
	struct table hits, endings; /* Of struct tally. */
	struct table in_context; /* Of struct context_tally; its contexts are still BPF's hashes. */
};

/* What tallies_add() needs to interpret a slot. */
struct tallying {
	struct tallies *tallies;
	struct recording *recording;
	struct image *image;
	const struct probe *probes;
	struct exact_contexts *contexts;
};

/* It also initializes a zeroed struct. */
void tallies_reset(struct tallies *tallies);
void tallies_done(struct tallies *tallies);
void context_tallies_init(struct table *table);

/* A count_visitor, for a struct tallying. */
void tallies_add(const struct count_slot *slot, void *data);
