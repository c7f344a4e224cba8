#include "collect/probes/schedule.h"

#include "base/log.h"
#include "base/units.h"
#include "collect/probes/link.h"
#include "collect/probes/scale.h"

/* Of the budget: while there are probes to plant, and after that. */
#define PLANTING_SHARE 0.17
#define RESTING_SHARE 0.08
#define TRIAL_SHARE 0.06

/* Credit is the time that probes may still take from the target. */
#define FIRST_CREDIT_NS (2.5 * NS_PER_MS)
#define MOST_CREDIT_NS (10.0 * NS_PER_MS)
#define RESERVE_NS (1.0 * NS_PER_MS)
#define MOST_DEBT_NS (3.0 * NS_PER_MS)

#define SITES_PER_SHARD 128
#define SITES_PER_TRIAL 32
#define MOST_SHARDS_PER_TICK 16

/*
 * Each process needs a link of its own, and the kernel goes through all of them for each. With 200,
 * a probe that turns hot takes seconds to remove.
 */
#define MOST_HOSTS 32

/* Linking a probe that is already in the code costs bpfprof this much. */
#define LINKING_NS 3000

/* With so many hits a probe has said what it can: that its function runs. */
#define ENOUGH_HITS 8

struct schedule {
	struct recording *recording;
	GPtrArray *surveys; /* By the number of their set. */
	struct scale *scale;
	double credit_ns;
	double trial_credit_ns;			     /* The most that trials may take of that. */
	uint64_t cpu_ns, hit_cost_ns, trial_cost_ns; /* When the credit was last updated. */
	uint64_t planting_cost_ns;		     /* In the open window. */
	unsigned planting_turn, trial_turn;
	bool has_warned_of_crowd;
};

struct schedule *schedule_new(struct recording *recording)
{
	struct schedule *schedule = g_new(struct schedule, 1);

	*schedule = (struct schedule){
		.recording = recording,
		.surveys = g_ptr_array_new_with_free_func((GDestroyNotify)survey_free),
		.scale = scale_new(recording),
		.credit_ns = FIRST_CREDIT_NS *
			     MIN(recording->capture->options.overhead / DEFAULT_OVERHEAD, 1),
	};
	return schedule;
}

void schedule_free(struct schedule *schedule)
{
	scale_free(schedule->scale);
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

	return !survey->is_abandoned && !survey->set->note && hosts > 0 && hosts <= MOST_HOSTS;
}

static bool has_probes_to_plant(const struct schedule *schedule)
{
	pointers_for_each(const struct survey, survey, schedule->surveys) {
		if (is_open(survey) && survey->queue->len > 0)
			return true;
	}
	return false;
}

double schedule_share(const struct schedule *schedule)
{
	return has_probes_to_plant(schedule) ? PLANTING_SHARE : RESTING_SHARE;
}

static void update_credit(struct schedule *schedule)
{
	uint64_t cpu_ns = schedule->recording->cpu_ns, hit_cost_ns = 0;
	uint64_t trial_cost_ns = scale_cost_ns(schedule->scale);
	double budget_ns =
		(cpu_ns - schedule->cpu_ns) * schedule->recording->capture->options.overhead;

	pointers_for_each(const struct survey, survey, schedule->surveys)
		hit_cost_ns += probe_set_cost_ns(survey->set);
	schedule->credit_ns = MIN(schedule->credit_ns, MOST_CREDIT_NS) +
			      budget_ns * schedule_share(schedule) -
			      (hit_cost_ns - schedule->hit_cost_ns);
	schedule->trial_credit_ns = MIN(schedule->trial_credit_ns, MOST_CREDIT_NS) +
				    budget_ns * TRIAL_SHARE -
				    (trial_cost_ns - schedule->trial_cost_ns);
	schedule->cpu_ns = cpu_ns;
	schedule->hit_cost_ns = hit_cost_ns;
	schedule->trial_cost_ns = trial_cost_ns;
}

/* Planting a probe interrupts each CPU that runs the process, and so does taking it out. */
static uint64_t pay_for_planting(struct schedule *schedule, const struct probe_set *set,
				 unsigned probes)
{
	uint64_t cost_ns = (uint64_t)probes * g_hash_table_size(set->hosts) *
			   sampler_interrupt_ns(schedule->recording->capture->sampler);

	schedule->credit_ns -= cost_ns;
	schedule->planting_cost_ns += cost_ns;
	return cost_ns;
}

void schedule_uproot(struct schedule *schedule, struct probe_set *set)
{
	scale_cancel(schedule->scale, set);
	probe_set_remove_all(set);
}

void schedule_abandon(struct schedule *schedule, struct probe_set *set)
{
	schedule_uproot(schedule, set);
	survey_of(schedule, set)->is_abandoned = true;
}

void schedule_make_room_for_host(struct schedule *schedule, struct probe_set *set)
{
	double cost_ns = (double)set->planted * LINKING_NS;
	bool is_crowded = g_hash_table_size(set->hosts) >= MOST_HOSTS;

	if (is_crowded && !schedule->has_warned_of_crowd)
		log_warning("%s gets only samples while over %d processes run it, as probes would "
			    "break the budget",
			    set->image->path, MOST_HOSTS);
	schedule->has_warned_of_crowd |= is_crowded;
	if (is_crowded || cost_ns > schedule->credit_ns || !probe_links_are_multi())
		schedule_uproot(schedule, set);
	else
		schedule->credit_ns -= cost_ns;
}

void schedule_see_branch(struct schedule *schedule, const struct probe_set *set,
			 const struct sampled_branch *branch)
{
	survey_see_branch(survey_of(schedule, set), branch);
}

void schedule_see_drain(struct schedule *schedule)
{
	scale_see_drain(schedule->scale);
	/* A shard of perf uprobes would take ten seconds to remove, were it to turn hot. */
	if (!probe_links_are_multi())
		return;
	pointers_for_each(struct survey, survey, schedule->surveys)
		survey_refill(survey);
}

/* The successor is planted first, so that the probes which stay miss nothing. */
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
	struct shard *shard = probe_set_state(set, site)->shard;

	if (!shard || scale_see_hits(schedule->scale, shard))
		return;
	update_credit(schedule);
	/* Much has turned hot at once. The probes that were not hit will be planted again. */
	if (schedule->credit_ns < -MOST_DEBT_NS) {
		schedule->recording->window->profile->totals[TOTAL_RETIRED_PROBES] +=
			shard->sites->len;
		probe_set_remove(set, shard);
	} else if (schedule->credit_ns < RESERVE_NS || has_probes_to_plant(schedule)) {
		retire_warm_sites(set, shard, site);
	}
}

static bool plant_shard(struct schedule *schedule, struct survey *survey)
{
	g_autoptr(GError) error = NULL;

	if (!is_open(survey) || survey->queue->len == 0)
		return false;

	GArray *sites = survey_next_sites(
		survey, SITES_PER_SHARD / MIN(g_hash_table_size(survey->set->hosts), 16));
	pay_for_planting(schedule, survey->set, sites->len);
	if (!probe_set_plant(survey->set, sites, &error)) {
		log_warning("no more probes on %s: %s", survey->set->image->path, error->message);
		g_array_set_size(survey->queue, 0);
		schedule_abandon(schedule, survey->set);
	}
	return true;
}

static struct survey *next_survey(const struct schedule *schedule, unsigned *turn)
{
	return schedule->surveys->pdata[(*turn)++ % schedule->surveys->len];
}

static void begin_trial(struct schedule *schedule)
{
	struct survey *survey = next_survey(schedule, &schedule->trial_turn);
	unsigned most_probes = probe_links_are_multi() ? SITES_PER_TRIAL : 1;

	if (is_open(survey))
		schedule->trial_credit_ns -=
			pay_for_planting(schedule, survey->set,
					 scale_begin_trial(schedule->scale, survey, most_probes));
}

void schedule_tick(struct schedule *schedule)
{
	if (schedule->surveys->len == 0)
		return;
	recording_cpu_ns(schedule->recording);
	update_credit(schedule);

	if (schedule->trial_credit_ns > 0 && schedule->credit_ns > RESERVE_NS)
		begin_trial(schedule);
	for (unsigned planted = 0; planted < MOST_SHARDS_PER_TICK &&
				   has_probes_to_plant(schedule) &&
				   schedule->credit_ns > 2 * RESERVE_NS;)
		planted += plant_shard(schedule, next_survey(schedule, &schedule->planting_turn));
}

void schedule_take(struct schedule *schedule, struct profile *profile)
{
	scale_take(schedule->scale, profile);
	profile->totals[TOTAL_PROBE_COST_NS] += schedule->planting_cost_ns;
	schedule->planting_cost_ns = 0;
}
