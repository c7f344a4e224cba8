/* The frames of a flame graph. All calls from one frame to one function share a frame. */
#pragma once

#include "profile/context_tree.h"
#include "report/call_graph.h"

#define ROOT_FRAME 0
#define FRAME_VALUES 4

/* These stand in place of a function's number. */
#define EVERYTHING (-1)
#define UNKNOWN_CALLERS (-2)

struct frame {
	uint32_t parent;
	int32_t function;
	uint64_t own[FRAME_VALUES]; /* The caller decides what each value measures. */
};

struct frames {
	GArray *all; /* Each frame comes after its parent. */
	GHashTable *by_call;
};

struct frames *frames_new(void);
void frames_free(struct frames *frames);
DEFINE_OWNED(frames, frames_free)

static inline struct frame *frames_at(const struct frames *frames, uint32_t index)
{
	return &g_array_index(frames->all, struct frame, index);
}

/* Returns the frame for that function below the parent, and adds it if it is new. */
uint32_t frames_find(struct frames *frames, uint32_t parent, int32_t function);

/*
 * Finds a frame for each context, and returns them by context_index(), to be freed. `number_of`
 * gives the number by which the page knows a function.
 */
uint32_t *frames_add_contexts(struct frames *frames, const struct call_graph *graph,
			      const struct context_tree *tree,
			      int32_t (*number_of)(struct node *node, void *data), void *data);

/* The parent and the function of each frame. */
json_t *frames_json(const struct frames *frames);

/* One of the values of each frame. */
json_t *frames_own_json(const struct frames *frames, unsigned value);
