/*
 * What one process had mapped in each of its spaces (see tracking.h). /proc is read a little after
 * the samples that it must explain, so an address gets a file only if that is certain.
 */
#pragma once

#include "target/mappings.h"

struct history;

struct history *history_new(void);
void history_free(struct history *history);
DEFINE_OWNED(history, history_free)

/*
 * Takes over mappings that were read between two readings of the process's space. They may be added
 * out of order.
 */
void history_add(struct history *history, uint64_t space_before, uint64_t space_after,
		 GArray *mappings);

/* Starts a child's history, in its first space, with what its parent had at the fork. */
void history_inherit(struct history *child, uint64_t space, const struct history *parent,
		     uint64_t parent_space);

/* NULL if it is not certain what was there. */
const struct mapping *history_find(const struct history *history, uint64_t space, uint64_t address);

/* The mappings of the latest space, or NULL. */
GArray *history_latest(const struct history *history);

/* The main file among those, or NULL. */
const struct image *history_executable(const struct history *history);

/* The space in which those were read. */
uint64_t history_latest_space(const struct history *history);

/* Call it after each drain. It drops the mappings that no undrained count can still need. */
void history_trim(struct history *history);
