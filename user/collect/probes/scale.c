#include "collect/probes/scale.h"

#include "base/units.h"

/*
 * Calls a second by sampled weight, which is below the true rate. Probes slow what they count, so
 * a trial is faster than the calm rate only in a program that has no function so rare.
 */
#define CALM_RATE 12000
#define FASTEST_RATE (16 * CALM_RATE)
#define CALLS_PER_TRIAL 300
#define SHORTEST_TRIAL_MS 3
#define LONGEST_TRIAL_MS 500
#define MOST_HITS (8 * CALLS_PER_TRIAL)
#define LEAST_UNDISTURBED_SHARE 0.2

/* Samples meet a trial's functions about once a second. A few such records can be 10 times off. */
#define FEWEST_RECORDS 10

struct trial {
	struct survey *survey;
	GArray *functions;
	uint64_t chosen_ns, weight_then; /* Samples that led to the choice would bias the result. */
	uint64_t planned_ns;
	double calls; /* In the planned time, had there been no probes. */
};

struct scale {
	struct recording *recording;
	GArray *trials;
	uint64_t started_ns, cpu_at_start, drained_ns;
	uint64_t cost_ns;
	uint64_t records; /* Sampled calls of the trials' functions, as far as they are taken. */
	/* Of the last trial, while it is under way. */
	struct shard *shard;
	uint64_t began_ns, hits_before;
	unsigned timer;
};

static void trial_clear(void *trial)
{
	g_array_unref(((struct trial *)trial)->functions);
}

struct scale *scale_new(struct recording *recording)
{
	struct scale *scale = g_new0(struct scale, 1);

	scale->recording = recording;
	scale->trials = array_new(struct trial);
	scale->started_ns = clock_ns(CLOCK_MONOTONIC);
	scale->cpu_at_start = recording->cpu_ns;
	g_array_set_clear_func(scale->trials, trial_clear);
	return scale;
}

void scale_free(struct scale *scale)
{
	g_clear_handle_id(&scale->timer, g_source_remove);
	g_array_unref(scale->trials);
	g_free(scale);
}

void scale_see_drain(struct scale *scale)
{
	scale->drained_ns = clock_ns(CLOCK_MONOTONIC);
}

static struct trial *last_trial(const struct scale *scale)
{
	return &g_array_index(scale->trials, struct trial, scale->trials->len - 1);
}

static uint64_t weight_of(const struct trial *trial)
{
	uint64_t weight = 0;

	array_for_each(const uint32_t, index, trial->functions)
		weight += trial->survey->functions[*index].entry_weight;
	return weight;
}

static uint64_t count_hits(const struct probe_set *set, GArray *sites)
{
	uint64_t hits = 0;

	array_for_each(const uint32_t, site, sites)
		hits += set->probes[*site].hits;
	return hits;
}

static uint64_t hits_so_far(const struct scale *scale)
{
	return count_hits(last_trial(scale)->survey->set, scale->shard->sites) - scale->hits_before;
}

static void end_trial(struct scale *scale)
{
	struct trial *trial = last_trial(scale);
	struct probe_set *set = trial->survey->set;
	uint64_t hits = hits_so_far(scale), now = clock_ns(CLOCK_MONOTONIC);
	double elapsed_ns = now - scale->began_ns, cost_ns = (double)hits * set->costs.emulated_ns;
	double cores = (double)(scale->recording->cpu_ns - scale->cpu_at_start) /
		       (now - scale->started_ns);
	double undisturbed_ns =
		MAX(elapsed_ns - cost_ns / MAX(cores, 1), elapsed_ns * LEAST_UNDISTURBED_SHARE);

	/* A burst that cut the trial short is taken to go on for as long again, and no longer. */
	if (hits > MOST_HITS)
		trial->planned_ns = MIN(trial->planned_ns, 2 * undisturbed_ns);
	trial->calls = hits * (trial->planned_ns / undisturbed_ns);
	scale->cost_ns += cost_ns;
	g_clear_handle_id(&scale->timer, g_source_remove);
	probe_set_remove(set, g_steal_pointer(&scale->shard));
}

static gboolean on_trial_over(void *data)
{
	struct scale *scale = data;

	scale->timer = 0;
	end_trial(scale);
	return G_SOURCE_REMOVE;
}

/* At random, up to the given rate. Returns their weight for each second. */
static double choose_functions(const struct scale *scale, struct trial *trial, GArray *sites,
			       unsigned most_probes, unsigned most_rate)
{
	struct survey *survey = trial->survey;
	double seconds = (double)(scale->drained_ns - scale->started_ns) / NS_PER_SECOND;
	double room = most_rate * seconds, total = 0;
	g_autoptr(GArray) candidates = array_new(uint32_t);

	for (uint32_t i = 0; i < survey->count; i++) {
		if (survey->functions[i].entry_weight && survey->functions[i].entry_weight <= room)
			g_array_append_val(candidates, i);
	}
	while (candidates->len > 0 && sites->len < most_probes) {
		unsigned pick = g_random_int_range(0, candidates->len);
		uint32_t index = g_array_index(candidates, uint32_t, pick);
		uint64_t weight = survey->functions[index].entry_weight;
		uint32_t site = total + weight <= room ? survey_free_site(survey, index) : NO_SITE;

		g_array_remove_index_fast(candidates, pick);
		if (site == NO_SITE ||
		    survey->set->probes[site].cost_ns > survey->set->costs.emulated_ns)
			continue;
		g_array_append_val(sites, site);
		g_array_append_val(trial->functions, index);
		total += weight;
	}
	return total / seconds;
}

unsigned scale_begin_trial(struct scale *scale, struct survey *survey, unsigned most_probes)
{
	if (scale->shard || !survey->has_samples)
		return 0;

	g_autoptr(GArray) functions = array_new(uint32_t);
	g_autoptr(GArray) sites = array_new(uint32_t);
	struct trial trial = {survey, functions, .chosen_ns = scale->drained_ns};
	double rate = 0;
	for (unsigned most = CALM_RATE; most <= FASTEST_RATE && sites->len == 0; most *= 2)
		rate = choose_functions(scale, &trial, sites, most_probes, most);
	if (sites->len == 0)
		return 0;

	unsigned ms = CLAMP(1000 * CALLS_PER_TRIAL / rate, SHORTEST_TRIAL_MS, LONGEST_TRIAL_MS);
	scale->hits_before = count_hits(survey->set, sites);
	if (!(scale->shard = probe_set_plant(survey->set, g_array_ref(sites), NULL)))
		return 0;
	scale->began_ns = clock_ns(CLOCK_MONOTONIC);
	scale->timer = g_timeout_add_full(G_PRIORITY_HIGH, ms, on_trial_over, scale, NULL);
	trial.planned_ns = ms * NS_PER_MS;
	trial.weight_then = weight_of(&trial);
	array_for_each(const uint32_t, index, functions)
		survey->functions[*index].was_tried = true;
	g_array_ref(functions);
	g_array_append_val(scale->trials, trial);
	return sites->len;
}

bool scale_see_hits(struct scale *scale, const struct shard *shard)
{
	if (shard != scale->shard)
		return false;
	if (hits_so_far(scale) > MOST_HITS)
		end_trial(scale);
	return true;
}

void scale_cancel(struct scale *scale, const struct probe_set *set)
{
	if (!scale->shard || last_trial(scale)->survey->set != set)
		return;
	end_trial(scale);
	g_array_set_size(scale->trials, scale->trials->len - 1);
}

uint64_t scale_cost_ns(const struct scale *scale)
{
	return scale->cost_ns;
}

static uint64_t take_records(const struct trial *trial)
{
	uint64_t records = 0;

	array_for_each(const uint32_t, index, trial->functions) {
		records += trial->survey->functions[*index].scale_records;
		trial->survey->functions[*index].scale_records = 0;
	}
	return records;
}

void scale_take(struct scale *scale, struct profile *profile)
{
	double calls = 0, weight = 0, credence = 1;

	if (scale->shard)
		scale_cancel(scale, last_trial(scale)->survey->set);
	array_for_each(const struct trial, trial, scale->trials) {
		calls += trial->calls;
		weight += (double)(weight_of(trial) - trial->weight_then) * trial->planned_ns /
			  MAX(scale->drained_ns - trial->chosen_ns, 1);
		scale->records += take_records(trial);
	}
	if (scale->records < FEWEST_RECORDS) {
		if (!scale->recording->is_finishing)
			return;
		/* Too little to be a scale by itself, but a merge of short captures adds up to one.
		 */
		double most_calls = (double)FEWEST_SCALE_ENTRIES * scale->records / FEWEST_RECORDS;

		credence = calls > most_calls ? most_calls / calls : 1;
	}
	profile->totals[TOTAL_SCALE_ENTRIES] += calls * credence;
	profile->totals[TOTAL_SCALE_WEIGHT] += weight * credence;
	g_array_set_size(scale->trials, 0);
	scale->records = 0;
}
