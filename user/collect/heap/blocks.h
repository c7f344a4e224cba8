/* The sampled blocks of a recording, from their allocation to the rows of their heap sites. */
#pragma once

#include "collect/core/recording.h"
#include "stack_events.h"

struct blocks;

/* Takes the descriptor of the map sampled_blocks. */
struct blocks *blocks_new(int sampled_blocks);
void blocks_free(struct blocks *blocks);

/* Handles an allocation, a free or a list of accesses. */
void blocks_see_event(struct blocks *blocks, struct member *member,
		      const struct stack_event *event);

/* Counts all the process's blocks as live at that monotonic time, and forgets them. */
void blocks_end(struct blocks *blocks, struct member *member, uint64_t end_ns);

/* Adds the same rows, but goes on watching the blocks. */
void blocks_peek(const struct blocks *blocks, const struct member *member, uint64_t end_ns);

/* Forgets the process's blocks without counting them. */
void blocks_drop(struct blocks *blocks, struct member *member);

bool blocks_are_live(const struct blocks *blocks, const struct member *member);

/* Clears the cache of call stacks. Call it when a window closes, after all blocks have ended. */
void blocks_forget_places(struct blocks *blocks);
