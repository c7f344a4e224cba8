#include "collect/exact/exact.h"

#include "base/log.h"
#include "base/units.h"
#include "collect/core/scan.h"
#include "collect/probes/contexts.h"
#include "collect/probes/prober.h"
#include "target/launcher.h"

struct exact {
	struct prober prober;
	GHashTable *announced; /* The sets whose cost has been logged. */
	unsigned unwatched;    /* Processes that note_unwatched() has seen in the open window. */
	/* In the open window, a program ended before it could be scanned. */
	bool has_missed_program;
};

static bool is_wanted(const struct capture_options *capture,
		      const struct recording_options *recording G_GNUC_UNUSED)
{
	return capture->exact;
}

static void say_cost(void *data, struct probe_set *set)
{
	uint32_t costliest = 0;

	if (!g_hash_table_add(((struct exact *)data)->announced, set))
		return;
	for (uint32_t site = 0; site < set->states->len; site++)
		costliest = MAX(costliest, set->probes[site].cost_ns);
	if (costliest)
		log_info("%s probe%s on %s function%s of %s; a hit takes up to %.1f us, so a busy "
			 "program can run 100 times slower, unless --only leaves out hot code",
			 format_count(set->states->len).text, plural(set->states->len),
			 format_count(set->functions->len).text, plural(set->functions->len),
			 set->image->path, costliest / 1e3);
}

static bool plant_everything(void *data, struct probe_set *set, GError **error)
{
	GArray *sites = array_new(uint32_t);

	set->has_gap = ((struct exact *)data)->unwatched > 0;
	for (uint32_t site = 0; site < set->states->len; site++)
		g_array_append_val(sites, site);
	return probe_set_plant(set, sites, error);
}

static void exact_free(void *self)
{
	struct exact *exact = self;

	prober_done(&exact->prober);
	g_clear_pointer(&exact->prober.set_options.contexts, exact_contexts_free);
	g_hash_table_unref(exact->announced);
	g_free(exact);
}
DEFINE_OWNED(exact, exact_free)

static void *exact_new(struct shared_state *shared, struct recording *recording, GError **error)
{
	static const struct prober_hooks hooks = {plant_everything, say_cost};
	const struct set_options options = {
		.depth = shared->options.exact == EXACT_EDGES ? PLAN_EDGES : PLAN_CALLS,
		.contexts = shared->options.contexts ? exact_contexts_new(recording) : NULL,
	};
	owned(exact) exact = g_new0(struct exact, 1);

	exact->announced = g_hash_table_new(NULL, NULL);
	prober_init(&exact->prober, recording, options, &hooks, exact);
	return prober_start(&exact->prober, error) ? g_steal_pointer(&exact) : NULL;
}

static struct prober *prober_of(void *self)
{
	return &((struct exact *)self)->prober;
}

static void tick(void *self)
{
	struct prober *prober = prober_of(self);

	prober_avoid_debuggers(prober);
	/* Without samples, nothing else tells of a new library. */
	pointers_for_each(struct member, member, prober->recording->members) {
		if (prober->recording->options.modules && !member->has_exited &&
		    !member_is_held(member))
			member_scan(member);
	}
}

static bool is_filling(void *self)
{
	return prober_is_filling(prober_of(self));
}

static void drain(void *self)
{
	prober_drain(prober_of(self));
}

static void resume(void *self, struct recording *recording G_GNUC_UNUSED)
{
	prober_count(prober_of(self), true);
}

static void stop(void *self, struct recording *recording G_GNUC_UNUSED)
{
	prober_stop(prober_of(self));
}

/* Counting pauses between two windows, so that each window's counts balance. */
static void pause_counting(void *self, struct recording *recording G_GNUC_UNUSED)
{
	prober_count(prober_of(self), false);
}

/* A process without a library's probes may have loaded it, and run it, between two ticks. */
static void note_unwatched(struct exact *exact, struct member *member)
{
	const struct recording_options *options = &member->recording->options;

	if (!options->modules || options->is_held_for_life ||
	    (member->executable && is_launcher(member->executable->path)))
		return;
	exact->unwatched++;
	pointers_for_each(struct probe_set, set, exact->prober.sets)
		set->has_gap |= !g_hash_table_contains(set->hosts, member);
}

static void take(void *self, struct recording *recording)
{
	struct exact *exact = self;

	pointers_for_each(struct member, member, recording->members) {
		if (!member->has_exited)
			note_unwatched(exact, member);
	}
	pointers_for_each(struct probe_set, set, exact->prober.sets)
		set->has_gap |= exact->has_missed_program;
	exact->has_missed_program = false;
	exact->unwatched = 0;
	prober_take(&exact->prober);
	if (exact->prober.set_options.contexts)
		exact_contexts_take(exact->prober.set_options.contexts);
}

static void peek(void *self, struct recording *recording G_GNUC_UNUSED)
{
	struct prober *prober = prober_of(self);

	prober_peek(prober);
	if (prober->set_options.contexts)
		exact_contexts_peek(prober->set_options.contexts);
}

static void add_progress(void *self, struct recording *recording G_GNUC_UNUSED,
			 struct recording_progress *progress)
{
	prober_add_progress(prober_of(self), progress);
}

static void see_fork(void *self, struct member *parent, struct member *child, bool shares_memory)
{
	prober_see_fork(prober_of(self), parent, child, shares_memory);
}

static void see_exec(void *self, struct member *member)
{
	((struct exact *)self)->has_missed_program |= !member_scan(member);
}

static void see_mappings(void *self, struct member *member)
{
	if (prober_of(self)->is_counting)
		prober_add_host(prober_of(self), member);
}

/*
 * After a main thread exits its probes go on counting, but another capture could take them out for
 * good, so the counts are no longer certain.
 */
static void see_notice(void *self, struct member *member, const struct notice *notice)
{
	pointers_for_each(struct probe_set, set, prober_of(self)->sets)
		set->has_gap |= notice->kind == NOTICE_MAIN_THREAD_EXIT &&
				g_hash_table_contains(set->hosts, member);
}

static void forget_member(void *self, struct member *member)
{
	prober_remove_host(prober_of(self), member);
}

static void see_exit(void *self, struct member *member)
{
	note_unwatched(self, member);
	forget_member(self, member);
}

static void counts_contexts(void *self, const struct image *image, const struct function *function,
			    bool *counts)
{
	const struct probe_set *set = g_hash_table_lookup(prober_of(self)->sets_by_image, image);

	if (!set || set->note || !set->options.contexts)
		return;

	uint32_t site = function ? plan_entry_site(set->plan, function) : NO_SITE;
	*counts = !function || (site != NO_SITE && !probe_set_state(set, site)->was_refused);
}

const struct collector_ops exact_collector = {
	.is_prompt = true,
	.is_wanted = is_wanted,
	.open = exact_new,
	.close = exact_free,
	.tick = tick,
	.is_filling = is_filling,
	.drain = drain,
	.resume = resume,
	.stop = stop,
	.pause = pause_counting,
	.take = take,
	.peek = peek,
	.add_progress = add_progress,
	.see_fork = see_fork,
	.see_exec = see_exec,
	.see_mappings = see_mappings,
	.see_notice = see_notice,
	.see_exit = see_exit,
	.forget_member = forget_member,
	.counts_contexts = counts_contexts,
};
