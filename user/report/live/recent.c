#include "report/live/recent.h"

#include "profile/merge.h"

#define SLICES 8

struct recent {
	uint64_t span_ns;
	GPtrArray *slices; /* Of struct profile, the oldest first. */
	/* The scale changes slowly and takes long to measure, so all of it is kept. */
	uint64_t scale_entries, scale_weight;
};

struct recent *recent_new(uint64_t span_ns)
{
	struct recent *recent = g_new0(struct recent, 1);

	recent->span_ns = span_ns;
	recent->slices = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
	return recent;
}

void recent_free(struct recent *recent)
{
	g_ptr_array_unref(recent->slices);
	g_free(recent);
}

static uint64_t wall_ns(const struct profile *profile)
{
	return profile->totals[TOTAL_WALL_NS];
}

void recent_add(struct recent *recent, struct profile *window)
{
	GPtrArray *slices = recent->slices;
	struct profile *last = slices->len ? slices->pdata[slices->len - 1] : NULL;
	uint64_t held_ns = 0;

	recent->scale_entries += window->totals[TOTAL_SCALE_ENTRIES];
	recent->scale_weight += window->totals[TOTAL_SCALE_WEIGHT];
	if (last && wall_ns(last) < recent->span_ns / SLICES && profile_merge(last, window, NULL))
		profile_free(window);
	else
		g_ptr_array_add(slices, window);

	pointers_for_each(const struct profile, slice, slices)
		held_ns += wall_ns(slice);
	while (slices->len > 1 && held_ns - wall_ns(slices->pdata[0]) / 2 > recent->span_ns) {
		held_ns -= wall_ns(slices->pdata[0]);
		g_ptr_array_remove_index(slices, 0);
	}
}

void recent_clear(struct recent *recent)
{
	g_ptr_array_set_size(recent->slices, 0);
}

struct profile *recent_sum(const struct recent *recent)
{
	struct profile *sum = profile_new();

	pointers_for_each(const struct profile, slice, recent->slices)
		profile_merge(sum, slice, NULL);
	sum->totals[TOTAL_SCALE_ENTRIES] = recent->scale_entries;
	sum->totals[TOTAL_SCALE_WEIGHT] = recent->scale_weight;
	profile_sort(sum);
	return sum;
}
