/* From the count map of one file's probes to tables whose addresses are locations. */
#pragma once

#include "collect/probes/contexts.h"
#include "probing.h"

struct tallies {
	struct table hits, endings; /* Of struct tally. */
	struct table in_context; /* Of struct context_tally; its contexts are still BPF's hashes. */
};

/* What a slot of the map has to be read against. */
struct tallying {
	struct tallies *tallies;
	struct recording *recording;
	struct image *image;
	const struct probe *probes;
	struct exact_contexts *contexts;
};

/* They may start as zeros. */
void tallies_reset(struct tallies *tallies);
void tallies_done(struct tallies *tallies);
void context_tallies_init(struct table *table);

/* A count_visitor, for a struct tallying. */
void tallies_add(const struct count_slot *slot, void *data);
