/*
 * A process that lives for milliseconds is gone before /proc can be read, so BPF lists its code at
 * its first sample. A list names files only by number. What a number stands for is learnt from any
 * process that does live until /proc is read, and then explains the lists of all the others.
 */
#pragma once

#include "collect/core/recording.h"

struct code_lists;

struct code_lists *code_lists_new(struct commons *commons);
void code_lists_free(struct code_lists *lists);

/* With `is_prompt`, BPF goes on waking us for lists whose files are all known. */
void code_lists_add(struct code_lists *lists, struct member *member, const struct code_list *list,
		    bool is_prompt);

/* Before a drain: tries the waiting lists once more, and lets go of files that are long unused. */
void code_lists_settle(struct code_lists *lists);
