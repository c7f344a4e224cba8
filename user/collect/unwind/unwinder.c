#include "collect/unwind/unwinder.h"

#include "collect/core/collector.h"
#include "collect/kernel/kernel.h"
#include "probing.h"
#include "unwinder.skel.h"
#include "unwinding.h"

struct unwinder {
	struct shared_state *shared;
	struct unwinder_bpf *bpf;
	struct ring_buffer *buffer;
	GBytes *losses;
	size_t drained_bytes;
};

static int on_event(void *data, void *record, size_t size)
{
	struct unwinder *unwinder = data;
	const struct stack_event *event = record;
	struct member *member = await_member_by_space(unwinder->shared, event->space);

	if (member)
		collectors_call(member->recording->collectors, see_stack, member, event);
	/* Stop after one buffer's worth, or a fast producer could keep us here for ever. */
	unwinder->drained_bytes += size;
	return unwinder->drained_bytes > STACK_BUFFER_SIZE ? -EAGAIN : 0;
}

static bool load(struct unwinder *unwinder, GError **error)
{
	const struct capture_options *options = &unwinder->shared->options;
	struct unwinder_bpf *bpf = unwinder->bpf = unwinder_bpf__open();

	if (!bpf)
		return kernel_fail(error, "open the BPF maps for stacks");
	share_maps_with(unwinder->shared, bpf->obj);
	bpf_map__set_max_entries(bpf->maps.unwind_pages, MAX_UNWIND_PAGES);
	bpf_map__set_max_entries(bpf->maps.code_layouts, MAX_TRACKED_PROCESSES);
	bpf_map__set_max_entries(bpf->maps.cached_rules, CACHED_RULES);
	if (options->contexts && options->exact)
		bpf_map__set_max_entries(bpf->maps.live_frames, MAX_LIVE_FRAMES);
	if (options->heap_interval || !options->exact)
		bpf_map__set_max_entries(bpf->maps.stack_buffer, STACK_BUFFER_SIZE);
	if (unwinder_bpf__load(bpf) != 0)
		return kernel_fail(error, "create the BPF maps for stacks");
	unwinder->buffer =
		ring_buffer__new(bpf_map__fd(bpf->maps.stack_buffer), on_event, unwinder, NULL);
	if (!unwinder->buffer)
		return kernel_fail(error, "map a BPF ring buffer");
	return (unwinder->losses = kernel_map_memory(bpf->maps.stack_losses, error));
}

struct unwinder *unwinder_new(struct shared_state *shared, GError **error)
{
	owned(unwinder) unwinder = g_new0(struct unwinder, 1);

	unwinder->shared = shared;
	if (!load(unwinder, error))
		return NULL;
	g_ptr_array_add(shared->maps, unwinder->bpf->maps.unwind_pages);
	g_ptr_array_add(shared->maps, unwinder->bpf->maps.code_layouts);
	g_ptr_array_add(shared->maps, unwinder->bpf->maps.cached_rules);
	g_ptr_array_add(shared->maps, unwinder->bpf->maps.live_frames);
	g_ptr_array_add(shared->maps, unwinder->bpf->maps.stack_buffer);
	g_ptr_array_add(shared->maps, unwinder->bpf->maps.stack_losses);
	return g_steal_pointer(&unwinder);
}

void unwinder_free(struct unwinder *unwinder)
{
	g_bytes_unref(unwinder->losses);
	ring_buffer__free(unwinder->buffer);
	unwinder_bpf__destroy(unwinder->bpf);
	g_free(unwinder);
}

int unwinder_pages_map(const struct unwinder *unwinder)
{
	return bpf_map__fd(unwinder->bpf->maps.unwind_pages);
}

int unwinder_layouts_map(const struct unwinder *unwinder)
{
	return bpf_map__fd(unwinder->bpf->maps.code_layouts);
}

void unwinder_drain(struct unwinder *unwinder)
{
	uint64_t *lost = (void *)g_bytes_get_data(unwinder->losses, NULL);

	unwinder->drained_bytes = 0;
	ring_buffer__consume(unwinder->buffer);
	pointers_for_each(struct recording, recording, unwinder->shared->recordings) {
		struct profile *profile = recording->window->profile;

		profile->losses[LOSS_STACK_BUFFER_FULL] +=
			__atomic_exchange_n(&lost[false], 0, __ATOMIC_RELAXED);
		profile->losses[LOSS_HEAP_EVENT] +=
			__atomic_exchange_n(&lost[true], 0, __ATOMIC_RELAXED);
	}
}
