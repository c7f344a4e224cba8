/*
 * What one process had mapped in each of its spaces (tracking.h). /proc is read a little after the
 * samples that it must explain, so an address is named only where that leaves no doubt.
 */
#pragma once

#include "target/mappings.h"

struct history;

struct history *history_new(void);
void history_free(struct history *history);
DEFINE_OWNED(history, history_free)

/*
 * Takes over mappings that were read while the process went from one space to the other. Those of
 * later spaces may have come first.
 */
void history_add(struct history *history, uint64_t space_before, uint64_t space_after,
		 GArray *mappings);

/* Starts a child's history, in its first space, with what its parent had at the fork. */
void history_inherit(struct history *child, uint64_t space, const struct history *parent,
		     uint64_t parent_space);

/* NULL if it is not certain what was there. */
const struct mapping *history_find(const struct history *history, uint64_t space, uint64_t address);

/* Those of the latest space, or NULL. */
GArray *history_latest(const struct history *history);

/* The main file among those, or NULL. */
const struct image *history_executable(const struct history *history);

/* The space in which those were read. */
uint64_t history_latest_space(const struct history *history);

/* For after a drain: drops what only counts from before the previous call could need. */
void history_trim(struct history *history);
