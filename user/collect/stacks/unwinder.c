#include "collect/stacks/unwinder.h"

#include "base/units.h"
#include "collect/heap/blocks.h"
#include "collect/heap/heap.h"
#include "collect/kernel.h"
#include "collect/stacks/exact.h"
#include "collect/stacks/layouts.h"
#include "collect/stacks/sampled.h"
#include "probing.h"
#include "profile/context_tree.h"
#include "unwinder.skel.h"
#include "unwinding.h"

struct unwinder {
	struct capture *capture;
	struct unwinder_bpf *bpf;
	struct layouts *layouts;
	struct ring_buffer *buffer;
	GBytes *losses;
	size_t drained_bytes;
	struct allocator_statistics at_drain;
};

static int on_event(void *data, void *record, size_t size)
{
	struct unwinder *unwinder = data;
	const struct stack_event *event = record;
	struct member *member = capture_member(unwinder->capture, event->space);

	/* The notice of a fork is sent before any event of the child. */
	if (!member) {
		tracker_poll(unwinder->capture->tracker);
		member = capture_member(unwinder->capture, event->space);
	}
	if (member && event->kind == EVENT_TIME) {
		const struct stack_place place = place_of_stack(member, event);

		table_add(&member->recording->window->profile->context_times,
			  &(struct context_time){place.at, place.context, 1, event->weight});
	} else if (member) {
		blocks_see_event(member, event);
	}
	/* All that was there at the start is read by then, however fast more comes. */
	unwinder->drained_bytes += size;
	return unwinder->drained_bytes > STACK_BUFFER_SIZE ? -EAGAIN : 0;
}

static bool load(struct unwinder *unwinder, GError **error)
{
	const struct capture_options *options = &unwinder->capture->options;
	struct unwinder_bpf *bpf = unwinder->bpf = unwinder_bpf__open();

	if (!bpf)
		return kernel_fail(error, "open the BPF maps for stacks");
	tracker_lend_maps(unwinder->capture->tracker, bpf->obj);
	bpf_map__set_max_entries(bpf->maps.unwind_pages, MAX_UNWIND_PAGES);
	bpf_map__set_max_entries(bpf->maps.code_layouts, MAX_TRACKED_PROCESSES);
	bpf_map__set_max_entries(bpf->maps.cached_rules, CACHED_RULES);
	if (options->contexts && options->exact)
		bpf_map__set_max_entries(bpf->maps.live_frames, MAX_LIVE_FRAMES);
	if (options->heap_interval || !options->exact)
		bpf_map__set_max_entries(bpf->maps.stack_buffer, STACK_BUFFER_SIZE);
	if (unwinder_bpf__load(bpf) != 0)
		return kernel_fail(error, "create the BPF maps for stacks");
	unwinder->layouts = layouts_new(bpf_map__fd(bpf->maps.unwind_pages),
					bpf_map__fd(bpf->maps.code_layouts));
	unwinder->buffer =
		ring_buffer__new(bpf_map__fd(bpf->maps.stack_buffer), on_event, unwinder, NULL);
	if (!unwinder->buffer)
		return kernel_fail(error, "map a BPF ring buffer");
	return (unwinder->losses = kernel_map_memory(bpf->maps.stack_losses, error));
}

struct unwinder *unwinder_new(struct capture *capture, GError **error)
{
	owned(unwinder) unwinder = g_new0(struct unwinder, 1);

	unwinder->capture = capture;
	return load(unwinder, error) ? g_steal_pointer(&unwinder) : NULL;
}

void unwinder_free(struct unwinder *unwinder)
{
	g_clear_pointer(&unwinder->layouts, layouts_free);
	g_bytes_unref(unwinder->losses);
	ring_buffer__free(unwinder->buffer);
	unwinder_bpf__destroy(unwinder->bpf);
	g_free(unwinder);
}

void unwinder_lend_maps(const struct unwinder *unwinder, struct bpf_object *object)
{
	const struct bpf_map *shared[] = {
		unwinder->bpf->maps.unwind_pages, unwinder->bpf->maps.code_layouts,
		unwinder->bpf->maps.cached_rules, unwinder->bpf->maps.live_frames,
		unwinder->bpf->maps.stack_buffer, unwinder->bpf->maps.stack_losses,
	};

	kernel_lend_maps(shared, G_N_ELEMENTS(shared), object);
}

void unwinder_see_mappings(struct unwinder *unwinder, struct member *member)
{
	layouts_describe(unwinder->layouts, member);
	if (unwinder->capture->heap)
		heap_probe(unwinder->capture->heap, member);
}

void unwinder_forget(struct unwinder *unwinder, struct member *member)
{
	layouts_forget(unwinder->layouts, member);
	if (unwinder->capture->heap)
		heap_unprobe(unwinder->capture->heap, member);
}

static void add_allocator_cost(struct unwinder *unwinder, struct profile *profile)
{
	const struct allocator_statistics now = heap_statistics(unwinder->capture->heap);

	profile->totals[TOTAL_ALLOCATOR_HITS] += now.hits - unwinder->at_drain.hits;
	profile->totals[TOTAL_ALLOCATOR_COST_NS] += now.cost_ns - unwinder->at_drain.cost_ns;
	unwinder->at_drain = now;
}

void unwinder_drain(struct unwinder *unwinder)
{
	uint64_t *lost = (void *)g_bytes_get_data(unwinder->losses, NULL);
	g_autoptr(GPtrArray) exited = g_ptr_array_new();

	/* Only those that have exited by now are sure to have all their events in the buffer. */
	pointers_for_each(struct recording, recording, unwinder->capture->recordings) {
		pointers_for_each(struct member, member, recording->members) {
			if (member->has_exited)
				g_ptr_array_add(exited, member);
		}
	}
	unwinder->drained_bytes = 0;
	ring_buffer__consume(unwinder->buffer);
	pointers_for_each(struct member, member, exited)
		blocks_end(member, member->exited_ns);
	pointers_for_each(struct recording, recording, unwinder->capture->recordings) {
		struct profile *profile = recording->window->profile;

		profile->losses[LOSS_STACK_BUFFER_FULL] +=
			__atomic_exchange_n(&lost[false], 0, __ATOMIC_RELAXED);
		profile->losses[LOSS_HEAP_EVENT] +=
			__atomic_exchange_n(&lost[true], 0, __ATOMIC_RELAXED);
		if (unwinder->capture->heap)
			add_allocator_cost(unwinder, profile);
	}
}

void unwinder_take(struct recording *recording)
{
	pointers_for_each(struct member, member, recording->members)
		blocks_end(member, member->exited_ns ?: clock_ns(CLOCK_MONOTONIC));
	if (recording->exact_contexts)
		exact_contexts_take(recording->exact_contexts);
}

void unwinder_mark_roots(struct profile *profile, GStrv globs)
{
	owned(context_tree) tree = context_tree_new(profile, globs);

	context_tree_for_each(node, tree) {
		if (node->root == node)
			table_add(&profile->context_roots, &(struct context_root){node->function});
	}
	table_sort(&profile->context_roots);
}
