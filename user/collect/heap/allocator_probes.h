/* The probes on the allocators of one recording's processes, and their BPF program. */
#pragma once

#include "allocator_site.h"
#include "collect/core/recording.h"
#include "collect/probes/breaker.h"

struct allocator_probes;

/* `breaker` is NULL if the probes have no budget. */
struct allocator_probes *allocator_probes_new(const struct shared_state *shared,
					      struct breaker *breaker, GError **error);
void allocator_probes_free(struct allocator_probes *probes);
DEFINE_OWNED(allocator_probes, allocator_probes_free)

/*
 * Probes each allocator that the process has mapped and that has no probes yet. It warns of those
 * that cannot be probed, and fails only if probes would be unsafe in that process.
 */
bool allocator_probes_add(struct allocator_probes *probes, struct member *member, GError **error);
void allocator_probes_remove(struct allocator_probes *probes, const struct member *member);
void allocator_probes_remove_all(struct allocator_probes *probes);

/* Points into the BPF program's memory, so writes take effect at once. */
volatile struct heap_burst *allocator_probes_burst(struct allocator_probes *probes);
int allocator_probes_blocks_map(const struct allocator_probes *probes);

/* Totals since allocator_probes_new(). The cost includes that of planting the probes. */
struct allocator_statistics allocator_probes_statistics(const struct allocator_probes *probes);
