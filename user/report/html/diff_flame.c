#include "report/html/diff_flame.h"

#include "estimate/share.h"
#include "report/diff/names.h"
#include "report/html/frames.h"
#include "report/html/parts.h"

struct numbering {
	GHashTable *by_key;  /* From lasting_key() to a function's number. */
	GHashTable *by_node; /* The same for each node that was met, since demangling is slow. */
	json_t *callers;
	int32_t count;
};

static int32_t number_of(struct node *node, void *data)
{
	struct numbering *numbering = data;
	void *number;

	if (g_hash_table_lookup_extended(numbering->by_node, node, NULL, &number))
		return GPOINTER_TO_INT(number);

	g_autofree char *name = lasting_name(node), *module = lasting_module(node);
	g_autofree char *key = lasting_key(name, module);

	if (!g_hash_table_lookup_extended(numbering->by_key, key, NULL, &number)) {
		number = GINT_TO_POINTER(numbering->count++);
		g_hash_table_insert(numbering->by_key, g_steal_pointer(&key), number);
		json_array_append_new(numbering->callers,
				      json_pack("{s:o, s:o*}", "name", printable_json(name),
						"library", module ? printable_json(module) : NULL));
	}
	g_hash_table_insert(numbering->by_node, node, number);
	return GPOINTER_TO_INT(number);
}

/* A frame's values are its own amount on each side, and then the same with its callees. */
static unsigned with_callees(enum side side)
{
	return SIDES + side;
}

G_STATIC_ASSERT(2 * SIDES <= FRAME_VALUES);

static void add_frames(struct frames *frames, const struct diff *diff,
		       const struct context_tree *const trees[SIDES], bool by_time, json_t *callers)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) by_node = g_hash_table_new(NULL, NULL);
	struct numbering numbering = {by_key, by_node, callers, 0};

	pointers_for_each(const struct change, change, diff->listed->changes)
		g_hash_table_insert(by_key, lasting_key(change->name, change->module),
				    GINT_TO_POINTER(numbering.count++));
	for (enum side side = 0; side < SIDES; side++) {
		g_autofree uint32_t *found = frames_add_contexts(
			frames, diff->reports[side]->graph, trees[side], number_of, &numbering);

		context_tree_for_each(context, trees[side])
			add_to(&frames_at(frames, found[context_index(trees[side], context)])
					->own[side],
			       by_time ? context->ns : context->entries);
		for (uint32_t index = frames->all->len; index-- > 0;) {
			struct frame *frame = frames_at(frames, index);

			add_to(&frame->own[with_callees(side)], frame->own[side]);
			if (index != ROOT_FRAME)
				add_to(&frames_at(frames, frame->parent)->own[with_callees(side)],
				       frame->own[with_callees(side)]);
		}
	}
}

/* Lists the frames whose share changed beyond the noise, by the same test as for functions. */
static json_t *changed_frames(const struct frames *frames, const double samples[SIDES],
			      bool includes_callees)
{
	const struct frame *root = frames_at(frames, ROOT_FRAME);
	json_t *changed = json_array();

	array_for_each(const struct frame, frame, frames->all) {
		double share[SIDES];
		struct range range[SIDES];

		for (enum side side = 0; side < SIDES; side++) {
			share[side] =
				ratio(frame->own[includes_callees ? with_callees(side) : side],
				      root->own[with_callees(side)]);
			range[side] = share_range(share[side], samples[side]);
		}
		if (shares_differ(share, range, samples))
			json_array_append_new(changed, json_integer(frame - root));
	}
	return changed;
}

/* Says why there is no flame graph. */
static json_t *missing_json(const struct context_tree *before, const struct context_tree *after)
{
	bool has_before = before->ns || before->entries, has_after = after->ns || after->entries;

	return json_pack("{s:s}", "missing",
			 has_before && has_after
				 ? "One profile has sampled stacks, and the other has counted ones."
			 : has_before ? "The second profile has no call stacks."
			 : has_after  ? "The first profile has no call stacks."
				      : "Neither profile has call stacks.");
}

/* Sentences that say what is missing from the stacks of either side. */
static json_t *gaps_json(const struct diff *diff, bool by_time)
{
	json_t *gaps = json_array();

	for (enum side side = 0; side < SIDES; side++) {
		const struct profile *profile = diff->reports[side]->profile;
		const char *which = side == BEFORE ? "first" : "second";
		g_autofree char *coverage =
			profile_describe_coverage(profile, by_time ? TOTAL_SAMPLED_CONTEXT_CPU_NS
								   : TOTAL_EXACT_CONTEXT_CPU_NS);

		if (coverage)
			json_array_append_new(
				gaps, json_sprintf("In the %s profile, %s.", which, coverage));
		if (profile->losses[LOSS_CONTEXT_TREE_FULL])
			json_array_append_new(
				gaps, json_sprintf("The %s profile lost some stacks.", which));
	}
	return gaps;
}

json_t *diff_flame_part(const struct diff *diff, json_t *callers)
{
	owned(context_tree) before = context_tree_new(diff->reports[BEFORE]->profile, NULL);
	owned(context_tree) after = context_tree_new(diff->reports[AFTER]->profile, NULL);
	bool has_entries = before->entries && after->entries;
	bool by_time = before->ns && after->ns &&
		       !(has_entries && diff->listed->measure == MEASURE_ENTRIES);

	if (!by_time && !has_entries)
		return missing_json(before, after);

	/* Entries in contexts are counted, so no sample leaves them to chance. */
	const double samples[SIDES] = {by_time ? before->samples : 0, by_time ? after->samples : 0};
	owned(frames) frames = frames_new();

	add_frames(frames, diff, (const struct context_tree *[]){before, after}, by_time, callers);
	return json_pack("{s:o, s:s, s:o, s:o, s:o, s:o, s:o}", "frames", frames_json(frames),
			 "whole", by_time ? "user time" : "entries", "before",
			 frames_own_json(frames, BEFORE), "after", frames_own_json(frames, AFTER),
			 "changed", changed_frames(frames, samples, true), "changedOwn",
			 changed_frames(frames, samples, false), "gaps", gaps_json(diff, by_time));
}
