#include "collect/budgeted/budgeted.h"

#include "base/log.h"
#include "base/units.h"
#include "collect/budgeted/schedule.h"
#include "collect/probes/link.h"
#include "collect/probes/prober.h"

/*
 * Younger processes get no probes. Programs that rewrite or copy their own code do so as they
 * start, and many processes have ended by this age.
 */
#define YOUNGEST_HOST_NS (500 * NS_PER_MS)

struct budgeted {
	struct prober prober;
	struct breaker *breaker;
	struct schedule *schedule;
	GHashTable *settled; /* The members whose latest mappings have been offered probes. */
	uint64_t opened_ns;
};

static bool is_wanted(const struct capture_options *capture,
		      const struct recording_options *recording)
{
	return recording->probes && !capture->exact;
}

static bool see_set(void *data, struct probe_set *set, GError **error G_GNUC_UNUSED)
{
	schedule_add_set(((struct budgeted *)data)->schedule, set);
	return true;
}

static void make_room_for_host(void *data, struct probe_set *set)
{
	schedule_make_room_for_host(((struct budgeted *)data)->schedule, set);
}

static void budgeted_free(void *self)
{
	struct budgeted *budgeted = self;

	schedule_free(budgeted->schedule);
	prober_done(&budgeted->prober);
	breaker_free(budgeted->breaker);
	g_hash_table_unref(budgeted->settled);
	g_free(budgeted);
}
DEFINE_OWNED(budgeted, budgeted_free)

static void *budgeted_new(struct shared_state *shared G_GNUC_UNUSED, struct recording *recording,
			  GError **error)
{
	static const struct prober_hooks hooks = {see_set, make_room_for_host};
	struct breaker *breaker = breaker_new(error);

	if (!breaker)
		return NULL;

	owned(budgeted) budgeted = g_new0(struct budgeted, 1);
	budgeted->breaker = breaker;
	budgeted->schedule = schedule_new(recording, breaker);
	budgeted->settled = g_hash_table_new(NULL, NULL);
	budgeted->opened_ns = clock_ns(CLOCK_MONOTONIC);
	prober_init(&budgeted->prober, recording,
		    (struct set_options){.depth = PLAN_ENTRIES, .breaker = breaker}, &hooks,
		    budgeted);
	if (!probe_links_are_multi())
		log_warning("no probes go on cold code, as this kernel would take too long to "
			    "remove one that turned hot; that takes Linux 6.10");
	if (!recording->options.is_unattended && !prober_start(&budgeted->prober, error))
		return NULL;
	return g_steal_pointer(&budgeted);
}

static void settle(struct budgeted *budgeted, struct member *member)
{
	g_hash_table_add(budgeted->settled, member);
	prober_add_host(&budgeted->prober, member);
}

static void tick(void *self)
{
	struct budgeted *budgeted = self;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!budgeted->prober.is_counting || now_ns - budgeted->opened_ns < YOUNGEST_HOST_NS)
		return;
	pointers_for_each(struct member, member, budgeted->prober.recording->members) {
		if (!g_hash_table_contains(budgeted->settled, member) &&
		    now_ns - member->program_started_ns >= YOUNGEST_HOST_NS)
			settle(budgeted, member);
	}
	prober_avoid_debuggers(&budgeted->prober);
	schedule_tick(budgeted->schedule);
}

static bool is_filling(void *self)
{
	return prober_is_filling(&((struct budgeted *)self)->prober);
}

static void drain(void *self)
{
	struct budgeted *budgeted = self;

	prober_drain(&budgeted->prober);
	schedule_see_drain(budgeted->schedule);
}

static void withdraw(void *self)
{
	pointers_for_each(struct probe_set, set, ((struct budgeted *)self)->prober.sets)
		probe_set_remove_all(set);
	probe_links_wait();
}

static void resume(void *self, struct recording *recording G_GNUC_UNUSED)
{
	prober_count(&((struct budgeted *)self)->prober, true);
}

static void stop(void *self, struct recording *recording G_GNUC_UNUSED)
{
	struct budgeted *budgeted = self;

	schedule_check_breaker(budgeted->schedule);
	prober_stop(&budgeted->prober);
}

static void take(void *self, struct recording *recording)
{
	struct budgeted *budgeted = self;

	schedule_take(budgeted->schedule, recording->window->profile);
	prober_take(&budgeted->prober);
}

static void peek(void *self, struct recording *recording)
{
	struct budgeted *budgeted = self;

	schedule_peek(budgeted->schedule, recording->window->profile);
	prober_peek(&budgeted->prober);
}

static void add_progress(void *self, struct recording *recording G_GNUC_UNUSED,
			 struct recording_progress *progress)
{
	prober_add_progress(&((struct budgeted *)self)->prober, progress);
}

static void see_fork(void *self, struct member *parent, struct member *child, bool shares_memory)
{
	prober_see_fork(&((struct budgeted *)self)->prober, parent, child, shares_memory);
}

static void see_mappings(void *self, struct member *member)
{
	struct budgeted *budgeted = self;

	g_hash_table_remove(budgeted->settled, member);
	if (budgeted->prober.is_counting && prober_has_host(&budgeted->prober, member))
		settle(budgeted, member);
}

static void see_notice(void *self, struct member *member, const struct notice *notice)
{
	struct budgeted *budgeted = self;
	GPtrArray *sets = budgeted->prober.sets;

	if (notice->kind == NOTICE_PROBE_HITS && budgeted->prober.is_counting &&
	    notice->probe.set < sets->len)
		schedule_see_hits(budgeted->schedule, sets->pdata[notice->probe.set],
				  notice->probe.site);
	/*
	 * Once a main thread has exited the kernel plants no probes, so no shard could be replaced.
	 */
	pointers_for_each(struct probe_set, set, sets) {
		if (notice->kind == NOTICE_MAIN_THREAD_EXIT &&
		    g_hash_table_contains(set->hosts, member))
			probe_set_abandon(set);
	}
}

static void forget_member(void *self, struct member *member)
{
	struct budgeted *budgeted = self;

	g_hash_table_remove(budgeted->settled, member);
	prober_remove_host(&budgeted->prober, member);
}

static void see_branch(void *self, const struct member *member G_GNUC_UNUSED,
		       const struct image *target, const struct sampled_branch *branch)
{
	struct budgeted *budgeted = self;
	const struct probe_set *set = g_hash_table_lookup(budgeted->prober.sets_by_image, target);

	if (set)
		schedule_see_branch(budgeted->schedule, set, branch);
}

const struct collector_ops budgeted_collector = {
	.is_prompt = true,
	.is_wanted = is_wanted,
	.open = budgeted_new,
	.close = budgeted_free,
	.tick = tick,
	.is_filling = is_filling,
	.drain = drain,
	.withdraw = withdraw,
	.resume = resume,
	.stop = stop,
	.take = take,
	.peek = peek,
	.add_progress = add_progress,
	.see_fork = see_fork,
	.see_mappings = see_mappings,
	.see_notice = see_notice,
	.see_exit = forget_member,
	.forget_member = forget_member,
	.see_branch = see_branch,
};
