/* Builds an indexed MemProf file of version 3, the newest that both clang 19 and 22 read. */
#pragma once

#include "base/cleanup.h"
#include "formats/memprof/layout.h"

/* The only fields that clang reads about the blocks from one stack. */
struct memprof_block {
	uint32_t count;
	uint64_t bytes, lifetime_ms, density; /* Sums over the blocks. */
};

struct memprof_writer *memprof_writer_new(void);
void memprof_writer_free(struct memprof_writer *writer);
DEFINE_OWNED(memprof_writer, memprof_writer_free)

/* A stack is an array of the uint32_t numbers that this returns, leaf first. */
uint32_t memprof_writer_add_frame(struct memprof_writer *writer, const struct memprof_frame *frame);

/* Add each stack once. */
void memprof_writer_add_allocation(struct memprof_writer *writer, const uint32_t *stack,
				   size_t count, const struct memprof_block *block);

void memprof_writer_finish(const struct memprof_writer *writer, GString *out);
