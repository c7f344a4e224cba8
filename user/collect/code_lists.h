/*
 * A process that lives for milliseconds is gone before /proc can be read, so BPF sends a list of
 * its executable mappings at its first sample. A list names files only by number. We learn which
 * file has a number from any process that lives long enough for /proc, and use that for the lists
 * of all the others.
 */
#pragma once

#include "collect/core/recording.h"

struct code_lists;

struct code_lists *code_lists_new(struct shared_state *shared);
void code_lists_free(struct code_lists *lists);

/* With `is_prompt`, BPF goes on waking us even for lists whose files are all known. */
void code_lists_add(struct code_lists *lists, struct member *member, const struct code_list *list,
		    bool is_prompt);

/*
 * Call it before a drain. It retries the lists with unknown files, and closes the files that have
 * long been unused.
 */
void code_lists_settle(struct code_lists *lists);
