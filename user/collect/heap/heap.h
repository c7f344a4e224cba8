/* The probes on the allocators of a capture's processes. */
#pragma once

#include "allocator_site.h"
#include "collect/state.h"

struct heap *heap_new(struct capture *capture, GError **error);
void heap_free(struct heap *heap);
DEFINE_OWNED(heap, heap_free)

/* Probes each allocator that the process has mapped, unless that is done. */
void heap_probe(struct heap *heap, struct member *member);
void heap_unprobe(struct heap *heap, const struct member *member);

/* So that its end no longer sends an event. */
void heap_forget_block(struct heap *heap, const struct block_key *block);

/* Since the heap was made. */
struct allocator_statistics heap_statistics(const struct heap *heap);
