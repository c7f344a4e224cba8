#include "collect/stacks/stacks.h"

#include "collect/core/scan.h"
#include "collect/stacks/layouts.h"
#include "collect/unwind/places.h"
#include "collect/unwind/unwinder.h"
#include "profile/context_tree.h"

struct stacks {
	struct recording *recording;
	struct layouts *layouts;
	struct table places;
};

static bool is_wanted(const struct capture_options *capture,
		      const struct recording_options *recording G_GNUC_UNUSED)
{
	return capture->contexts || capture->heap_interval;
}

static void see_mappings(void *self, struct member *member)
{
	if (!member->recording->is_finishing)
		layouts_describe(((struct stacks *)self)->layouts, member);
}

static void *stacks_new(struct shared_state *shared, struct recording *recording,
			GError **error G_GNUC_UNUSED)
{
	struct stacks *stacks = g_new0(struct stacks, 1);

	stacks->recording = recording;
	stacks->layouts = layouts_new(unwinder_pages_map(shared->unwinder),
				      unwinder_layouts_map(shared->unwinder));
	places_reset(&stacks->places);
	pointers_for_each(struct member, member, recording->members)
		see_mappings(stacks, member);
	return stacks;
}

static void stacks_free(void *self)
{
	struct stacks *stacks = self;

	layouts_free(stacks->layouts);
	table_done(&stacks->places);
	g_free(stacks);
}

static void see_fork(void *self, struct member *parent G_GNUC_UNUSED, struct member *child,
		     bool shares_memory)
{
	/* A child that shares its parent's memory is about to run exec. */
	if (!shares_memory || member_is_held(child))
		see_mappings(self, child);
}

static void see_exec(void *self G_GNUC_UNUSED, struct member *member)
{
	if (member->scanned_ns < member->program_started_ns)
		member_scan(member);
}

static void forget_member(void *self, struct member *member)
{
	layouts_forget(((struct stacks *)self)->layouts, member);
}

static void see_stack(void *self, struct member *member, const struct stack_event *event)
{
	struct stacks *stacks = self;
	struct stack_place place;

	if (event->kind != EVENT_TIME)
		return;
	if (!places_recall(&stacks->places, event, &place)) {
		place = place_of_frames(member, event, 0);
		places_remember(&stacks->places, event, place);
	}
	table_add(&member->recording->window->profile->context_times,
		  &(struct context_time){place.at, place.context, 1, event->weight});
}

static void take(void *self, struct recording *recording G_GNUC_UNUSED)
{
	places_reset(&((struct stacks *)self)->places);
}

static void mark_roots(struct profile *profile, GStrv globs)
{
	owned(context_tree) tree = context_tree_new(profile, globs);

	context_tree_for_each(node, tree) {
		if (node->root == node)
			table_add(&profile->context_roots, &(struct context_root){node->function});
	}
	table_sort(&profile->context_roots);
}

static void complete(void *self, struct profile *profile)
{
	const struct recording *recording = ((struct stacks *)self)->recording;
	const struct capture_options *options = &recording->shared->options;
	uint64_t *totals = profile->totals;

	if (recording->options.roots)
		mark_roots(profile, recording->options.roots);
	/* These totals are the only way to tell, after a merge, how much of the time had stacks. */
	if (options->contexts)
		totals[options->exact ? TOTAL_EXACT_CONTEXT_CPU_NS : TOTAL_SAMPLED_CONTEXT_CPU_NS] =
			totals[TOTAL_CPU_NS];
}

const struct collector_ops stacks_collector = {
	.is_prompt = true,
	.is_wanted = is_wanted,
	.open = stacks_new,
	.close = stacks_free,
	.take = take,
	.complete = complete,
	.see_fork = see_fork,
	.see_exec = see_exec,
	.see_mappings = see_mappings,
	.see_exit = forget_member,
	.forget_member = forget_member,
	.see_stack = see_stack,
};
