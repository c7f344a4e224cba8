/* The user-space side of count_map.h. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"
#include "count_map.h"

struct drain {
	GBytes *slots;
	struct count_control *control;
};

typedef void count_visitor(const struct count_slot *slot, void *data);

/* Sizes the `counts` map of a skeleton that is open but not yet loaded. */
#define drain_set_size(skeleton, slots)                                                            \
	bpf_map__set_max_entries((skeleton)->maps.counts,                                          \
				 2 * ((skeleton)->rodata->slots_per_half = (slots)))

bool drain_init(struct drain *drain, const struct bpf_map *counts, struct count_control *control,
		GError **error);
void drain_done(struct drain *drain);

bool drain_is_filling(const struct drain *drain);

/* Visits and clears all that was counted before the call. Returns how many counts did not fit. */
uint64_t drain_run(struct drain *drain, count_visitor *visit, void *data);
