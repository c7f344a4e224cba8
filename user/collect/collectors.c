#include "collect/collectors.h"

#include "collect/breakpoints/breakpoints.h"
#include "collect/budgeted/budgeted.h"
#include "collect/exact/exact.h"
#include "collect/heap/heap.h"
#include "collect/samples/samples.h"
#include "collect/stacks/stacks.h"
#include "collect/wasm/wasm.h"

/*
 * They are called in this order, because some use the results of earlier ones. Breakpoints and
 * budgeted probes are chosen from the samples just drained. Unwind tables mark the functions that
 * have exact probes, and the heap collector needs those tables.
 */
static const struct collector_ops *const all_ops[] = {
	&samples_collector, &breakpoints_collector, &wasm_collector, &budgeted_collector,
	&exact_collector,   &stacks_collector,	    &heap_collector,
};

static void note_promptness(struct capture *capture)
{
	capture->is_prompt = false;
	array_for_each(const struct collector, collector, capture->collectors)
		capture->is_prompt |= collector->ops->is_prompt;
	if (capture->shared.tracker)
		tracker_set_prompt(capture->shared.tracker, capture->is_prompt);
}

bool collectors_open(struct capture *capture, struct recording *recording, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(all_ops); i++) {
		struct collector collector = {.ops = all_ops[i]};

		if (collector.ops->is_shared != !recording ||
		    !collector.ops->is_wanted(&capture->shared.options,
					      recording ? &recording->options : NULL))
			continue;
		if (!(collector.self = collector.ops->open(&capture->shared, recording, error)))
			return false;
		g_array_append_val(capture->collectors, collector);
		if (recording)
			g_array_append_val(recording->collectors, collector);
		note_promptness(capture);
	}
	return true;
}

static void close_last(struct capture *capture, GArray *collectors)
{
	const struct collector last =
		g_array_index(collectors, struct collector, collectors->len - 1);

	g_array_set_size(collectors, collectors->len - 1);
	for (unsigned i = capture->collectors->len; i-- > 0;) {
		if (g_array_index(capture->collectors, struct collector, i).self == last.self)
			g_array_remove_index(capture->collectors, i);
	}
	last.ops->close(last.self);
}

void collectors_close(struct capture *capture, struct recording *recording)
{
	GArray *collectors = recording ? recording->collectors : capture->collectors;

	while (collectors->len > 0 &&
	       g_array_index(collectors, struct collector, collectors->len - 1).ops->is_shared ==
		       !recording)
		close_last(capture, collectors);
	note_promptness(capture);
}
