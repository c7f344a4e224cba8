/*
 * The probes on one file, in the processes (hosts) of one recording. The kernel can only remove a
 * whole link, so probes are planted in groups (shards), with a link for each shard in each host.
 */
#pragma once

#include "collect/kernel/drain.h"
#include "collect/plan/plan.h"
#include "collect/probes/breaker.h"
#include "collect/probes/costs.h"
#include "collect/probes/tallies.h"

struct set_options {
	enum plan_depth depth;		 /* With PLAN_ENTRIES, functions are planned one by one. */
	struct exact_contexts *contexts; /* NULL unless calls are counted by context. */
	struct breaker *breaker;	 /* NULL unless it is under a budget. */
};

struct shard {
	GArray *sites;	   /* Their numbers in the plan, as uint32_t. */
	GHashTable *links; /* By member. */
};

struct site_state {
	struct shard *shard; /* NULL unless it is planted. */
	uint64_t planted_at; /* This and the next are in the recording's CPU time. */
	uint64_t probed_ns;  /* In the open window, up to its last removal. */
	uint64_t reported_hits, reported_taken, reported_starts;
	uint16_t generation;
	bool was_placed, was_refused;
};

struct probe_set {
	struct recording *recording;
	struct image *image;
	uint32_t number;
	struct set_options options;
	struct plan *plan;
	uint8_t *chosen; /* See chosen_functions(). */
	unsigned chosen_count;
	uint64_t copied_bytes; /* The memory that each host needs if all probes are planted. */
	GPtrArray *functions;  /* Those in the plan. */
	struct hit_costs costs;
	struct probes_bpf *bpf;
	struct drain drain;
	GBytes *probe_memory;
	struct probe *probes; /* By site, as are the states. */
	GArray *states;
	GPtrArray *shards;
	GHashTable *hosts; /* Of struct member. */
	struct tallies tallies;
	unsigned planted;
	uint64_t reported_hits, reported_cost_ns;
	bool is_counting;
	bool is_abandoned; /* It gets no more probes, but what they counted stands. */
	bool has_gap;	   /* In the open window, some process may have run the file unprobed. */
	const char *note;  /* Why some process cannot be probed at all, or NULL. */
};

/* For an exact capture, this plans probes for every function that --only allows. */
struct probe_set *probe_set_new(struct recording *recording, struct image *image, uint32_t number,
				const struct set_options *options, GError **error);
void probe_set_free(struct probe_set *set);
DEFINE_OWNED(probe_set, probe_set_free)

static inline struct site_state *probe_set_state(const struct probe_set *set, uint32_t site)
{
	return &g_array_index(set->states, struct site_state, site);
}

/* Under a budget: plans the probe for one function's entry, and returns its site. */
uint32_t probe_set_choose(struct probe_set *set, const struct function *function);

/*
 * Takes over `sites`. Any that are planted already move to the new shard, and go on counting. NULL
 * on failure.
 */
struct shard *probe_set_plant(struct probe_set *set, GArray *sites, GError **error);
void probe_set_remove(struct probe_set *set, struct shard *shard);
void probe_set_remove_all(struct probe_set *set);
/* The same, for probes that the circuit breaker may have removed as early as that CPU time. */
void probe_set_remove_all_as_of(struct probe_set *set, uint64_t cpu_ns);
void probe_set_abandon(struct probe_set *set);

bool probe_set_add_host(struct probe_set *set, struct member *member, GError **error);
void probe_set_remove_host(struct probe_set *set, struct member *member);

void probe_set_count(struct probe_set *set, bool is_counting);

/* These two cover all hits so far, even those outside counting. */
uint64_t probe_set_hits(const struct probe_set *set);
uint64_t probe_set_cost_ns(const struct probe_set *set);

/* Moves the counts from the BPF maps to the tallies. */
void probe_set_drain(struct probe_set *set);
