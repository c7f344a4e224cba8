#include "collect/budgeted/schedule.h"

#include "base/log.h"
#include "collect/budgeted/survey.h"
#include "collect/kernel/events.h"
#include "collect/probes/link.h"

#define SITES_PER_SHARD 128
#define MOST_SHARDS_PER_TICK 16

/*
 * Each process needs its own link, and removing one makes the kernel go through all the others.
 * With 200 processes, a probe that turns hot takes seconds to remove.
 */
#define MOST_HOSTS 32

/* Linking a probe that is already in the code costs bpfprof as much as this many hits. */
#define HITS_PER_LINKING 2

/* After this many hits a probe has shown that its function runs, and may be retired. */
#define ENOUGH_HITS 8

struct schedule {
	struct recording *recording;
	GPtrArray *surveys; /* By the number of their set. */
	struct breaker *breaker;
	struct account *account;
	uint64_t settled_cpu_ns;
	uint64_t planting_cost_ns; /* In the open window. */
	unsigned turn;
	bool has_warned_of_crowd;
};

struct schedule *schedule_new(struct recording *recording, struct breaker *breaker)
{
	struct schedule *schedule = g_new(struct schedule, 1);

	*schedule = (struct schedule){
		.recording = recording,
		.surveys = g_ptr_array_new_with_free_func((GDestroyNotify)survey_free),
		.breaker = breaker,
		.account =
			account_open(recording->shared->budget, SPENDER_PROBES, recording->cpu_ns),
	};
	return schedule;
}

void schedule_free(struct schedule *schedule)
{
	account_close(schedule->account);
	g_ptr_array_unref(schedule->surveys);
	g_free(schedule);
}

void schedule_add_set(struct schedule *schedule, struct probe_set *set)
{
	g_ptr_array_add(schedule->surveys, survey_new(set));
}

static struct survey *survey_of(const struct schedule *schedule, const struct probe_set *set)
{
	return schedule->surveys->pdata[set->number];
}

static bool is_open(const struct survey *survey)
{
	unsigned hosts = g_hash_table_size(survey->set->hosts);

	return !survey->set->is_abandoned && !survey->set->note && hosts > 0 && hosts <= MOST_HOSTS;
}

static bool has_probes_to_plant(const struct schedule *schedule)
{
	pointers_for_each(const struct survey, survey, schedule->surveys) {
		if (is_open(survey) && survey->queue->len > 0)
			return true;
	}
	return false;
}

void schedule_check_breaker(struct schedule *schedule)
{
	if (!breaker_tripped_at_ns(schedule->breaker))
		return;
	pointers_for_each(struct survey, survey, schedule->surveys) {
		schedule->recording->window->profile->totals[TOTAL_RETIRED_PROBES] +=
			survey->set->planted;
		probe_set_remove_all_as_of(survey->set, schedule->settled_cpu_ns);
	}
	breaker_reset(schedule->breaker);
}

static enum standing settle(struct schedule *schedule)
{
	uint64_t hit_cost_ns = 0;

	schedule_check_breaker(schedule);
	pointers_for_each(const struct survey, survey, schedule->surveys)
		hit_cost_ns += probe_set_cost_ns(survey->set);
	schedule->settled_cpu_ns = schedule->recording->cpu_ns;
	account_settle(schedule->account, schedule->settled_cpu_ns, hit_cost_ns);
	account_set_need(schedule->account,
			 has_probes_to_plant(schedule) ? NEED_MUCH : NEED_LITTLE);
	breaker_allow(schedule->breaker, account_allowance_ns(schedule->account));
	return account_standing(schedule->account);
}

void schedule_make_room_for_host(struct schedule *schedule, struct probe_set *set)
{
	uint64_t cost_ns = (uint64_t)set->planted * HITS_PER_LINKING * set->costs.emulated_ns;
	bool is_crowded = g_hash_table_size(set->hosts) >= MOST_HOSTS;

	if (is_crowded || !account_can_pay(schedule->account, cost_ns))
		probe_set_remove_all(set);
	else
		account_pay(schedule->account, cost_ns);
	if (is_crowded && !schedule->has_warned_of_crowd)
		log_warning("%s gets only samples while over %d processes run it, as probes would "
			    "break the budget",
			    set->image->path, MOST_HOSTS);
	schedule->has_warned_of_crowd |= is_crowded;
}

void schedule_see_branch(struct schedule *schedule, const struct probe_set *set,
			 const struct sampled_branch *branch)
{
	survey_see_branch(survey_of(schedule, set), branch);
}

void schedule_see_drain(struct schedule *schedule)
{
	/*
	 * Without uprobe_multi nothing is queued: a shard that turned hot would take 10 s to
	 * remove.
	 */
	if (!probe_links_are_multi())
		return;
	pointers_for_each(struct survey, survey, schedule->surveys)
		survey_refill(survey);
}

/*
 * Replaces the shard with one that lacks the warm sites. The new one is planted first, so that the
 * probes which stay miss no hit.
 */
static void retire_warm_sites(struct probe_set *set, struct shard *shard, uint32_t noticed)
{
	uint64_t *totals = set->recording->window->profile->totals;
	g_autoptr(GArray) staying = array_new(uint32_t);

	array_for_each(const uint32_t, site, shard->sites) {
		if (probe_set_state(set, *site)->shard != shard)
			continue;
		if (*site == noticed || set->probes[*site].hits >= ENOUGH_HITS)
			totals[TOTAL_RETIRED_PROBES]++;
		else
			g_array_append_vals(staying, site, 1);
	}
	if (staying->len > 0)
		probe_set_plant(set, g_steal_pointer(&staying), NULL);
	probe_set_remove(set, shard);
}

void schedule_see_hits(struct schedule *schedule, struct probe_set *set, uint32_t site)
{
	enum standing standing = settle(schedule);
	struct shard *shard = probe_set_state(set, site)->shard;

	if (!shard)
		return;
	/*
	 * Many probes turned hot at once, so the whole shard goes. Those not hit are planted again
	 * later.
	 */
	if (standing == STANDING_OVERDRAWN) {
		schedule->recording->window->profile->totals[TOTAL_RETIRED_PROBES] +=
			shard->sites->len;
		probe_set_remove(set, shard);
	} else if (standing == STANDING_SHORT || has_probes_to_plant(schedule)) {
		retire_warm_sites(set, shard, site);
	}
}

static bool plant_shard(struct schedule *schedule, struct survey *survey)
{
	unsigned hosts = g_hash_table_size(survey->set->hosts);
	g_autoptr(GError) error = NULL;

	if (!is_open(survey) || survey->queue->len == 0)
		return false;

	GArray *sites = survey_next_sites(survey, SITES_PER_SHARD / MIN(hosts, 16));
	/* Planting a probe interrupts each CPU that runs the process, and so does taking it out. */
	uint64_t cost_ns = (uint64_t)sites->len * hosts * cost_of_interrupt();

	account_pay(schedule->account, cost_ns);
	schedule->planting_cost_ns += cost_ns;
	if (!probe_set_plant(survey->set, sites, &error)) {
		probe_set_abandon(survey->set);
		log_warning("no more probes on %s: %s", survey->set->image->path, error->message);
	}
	return true;
}

void schedule_tick(struct schedule *schedule)
{
	GPtrArray *surveys = schedule->surveys;

	recording_cpu_ns(schedule->recording);
	settle(schedule);
	for (unsigned planted = 0; planted < MOST_SHARDS_PER_TICK &&
				   has_probes_to_plant(schedule) &&
				   account_standing(schedule->account) == STANDING_AMPLE;)
		planted += plant_shard(schedule, surveys->pdata[schedule->turn++ % surveys->len]);
}

void schedule_peek(const struct schedule *schedule, struct profile *profile)
{
	profile->totals[TOTAL_PROBE_COST_NS] += schedule->planting_cost_ns;
}

void schedule_take(struct schedule *schedule, struct profile *profile)
{
	schedule_check_breaker(schedule);
	schedule_peek(schedule, profile);
	schedule->planting_cost_ns = 0;
}
