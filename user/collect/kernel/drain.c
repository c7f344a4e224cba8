#include "collect/kernel/drain.h"

#include "collect/kernel/kernel.h"

#define WRITER_WAIT_US 20

bool drain_init(struct drain *drain, const struct bpf_map *counts, struct count_control *control,
		GError **error)
{
	drain->control = control;
	drain->slots = kernel_map_memory(counts, error);
	return drain->slots;
}

void drain_done(struct drain *drain)
{
	g_clear_pointer(&drain->slots, g_bytes_unref);
}

static size_t slots_per_half(const struct drain *drain)
{
	return g_bytes_get_size(drain->slots) / sizeof(struct count_slot) / 2;
}

bool drain_is_filling(const struct drain *drain)
{
	return drain->control->used[drain->control->active_half] > slots_per_half(drain) / 2;
}

uint64_t drain_run(struct drain *drain, count_visitor *visit, void *data)
{
	struct count_control *control = drain->control;
	unsigned half = __atomic_fetch_xor(&control->active_half, 1, __ATOMIC_SEQ_CST);
	struct count_slot *slot = (struct count_slot *)g_bytes_get_data(drain->slots, NULL) +
				  half * slots_per_half(drain);

	while (__atomic_load_n(&control->writers[half], __ATOMIC_SEQ_CST) != 0)
		g_usleep(WRITER_WAIT_US);
	for (; control->used[half] > 0; slot++) {
		if (!slot->hash)
			continue;
		visit(slot, data);
		*slot = (struct count_slot){0};
		control->used[half]--;
	}
	return __atomic_exchange_n(&control->lost, 0, __ATOMIC_RELAXED);
}
