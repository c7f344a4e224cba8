/* The probes on the allocators of one recording's processes, and the BPF program behind them. */
#pragma once

#include "allocator_site.h"
#include "collect/core/recording.h"
#include "collect/probes/fuse.h"

struct allocator_probes;

/* Without a fuse, they have no budget. */
struct allocator_probes *allocator_probes_new(const struct commons *commons, struct fuse *fuse,
					      GError **error);
void allocator_probes_free(struct allocator_probes *probes);
DEFINE_OWNED(allocator_probes, allocator_probes_free)

/*
 * Probes each allocator that the process has mapped, unless that is done. It warns of those that
 * cannot be probed, and fails only if probes would be unsafe there.
 */
bool allocator_probes_add(struct allocator_probes *probes, struct member *member, GError **error);
void allocator_probes_remove(struct allocator_probes *probes, const struct member *member);
void allocator_probes_remove_all(struct allocator_probes *probes);

/* BPF's own. */
volatile struct heap_burst *allocator_probes_burst(struct allocator_probes *probes);
int allocator_probes_blocks_map(const struct allocator_probes *probes);

/* Since they were made. The cost includes that of planting them. */
struct allocator_statistics allocator_probes_statistics(const struct allocator_probes *probes);
