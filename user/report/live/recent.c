#include "report/live/recent.h"

#include "profile/merge.h"

#define SLICES 8

struct recent {
	uint64_t span_ns;
	GPtrArray *slices; /* Of struct profile, the oldest first. */
	/*
	 * Breakpoints take long to measure the instruction rate, so the trials of older slices are
	 * kept.
	 */
	struct profile *older_trials;
};

struct recent *recent_new(uint64_t span_ns)
{
	struct recent *recent = g_new0(struct recent, 1);

	recent->span_ns = span_ns;
	recent->older_trials = profile_new();
	recent->slices = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
	return recent;
}

void recent_free(struct recent *recent)
{
	g_ptr_array_unref(recent->slices);
	profile_free(recent->older_trials);
	g_free(recent);
}

static uint64_t wall_ns(const struct profile *profile)
{
	return profile->totals[TOTAL_WALL_NS];
}

static void copy_trials(struct profile *to, const struct profile *from)
{
	table_for_each(const struct breakpoint_trial, trial, &from->breakpoint_trials) {
		const struct module *module =
			profile_module(from, location_module(trial->function));
		struct breakpoint_trial copy = *trial;

		if (!module || !(module = profile_add_module(to, module->id, module->path)))
			continue;
		copy.function = location_make(module->number, location_address(trial->function));
		table_add(&to->breakpoint_trials, &copy);
	}
}

void recent_add(struct recent *recent, struct profile *window)
{
	GPtrArray *slices = recent->slices;
	struct profile *last = slices->len ? slices->pdata[slices->len - 1] : NULL;
	uint64_t held_ns = 0;

	if (last && wall_ns(last) < recent->span_ns / SLICES && profile_merge(last, window, NULL))
		profile_free(window);
	else
		g_ptr_array_add(slices, window);

	pointers_for_each(const struct profile, slice, slices)
		held_ns += wall_ns(slice);
	while (slices->len > 1 && held_ns - wall_ns(slices->pdata[0]) / 2 > recent->span_ns) {
		held_ns -= wall_ns(slices->pdata[0]);
		copy_trials(recent->older_trials, slices->pdata[0]);
		g_ptr_array_remove_index(slices, 0);
	}
}

void recent_clear(struct recent *recent)
{
	pointers_for_each(const struct profile, slice, recent->slices)
		copy_trials(recent->older_trials, slice);
	g_ptr_array_set_size(recent->slices, 0);
}

struct profile *recent_sum(const struct recent *recent)
{
	struct profile *sum = profile_new();

	pointers_for_each(const struct profile, slice, recent->slices)
		profile_merge(sum, slice, NULL);
	copy_trials(sum, recent->older_trials);
	profile_sort(sum);
	return sum;
}
