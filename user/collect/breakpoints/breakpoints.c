/*
 * A trial counts the entries of a function that samples have seen, for a moment. Its rate against
 * the function's sampled weight says how many executions a unit of weight stands for.
 */
#include "collect/breakpoints/breakpoints.h"

#include <math.h>
#include <stdio.h>

#include "base/log.h"
#include "base/units.h"
#include "binary/instruction.h"
#include "collect/breakpoints/programs.h"
#include "collect/breakpoints/rate.h"
#include "collect/breakpoints/trial.h"
#include "collect/kernel/events.h"
#include "target/process.h"

#define ENTRIES_PER_TRIAL 32
#define SHORTEST_TRIAL_NS NS_PER_MS
#define LONGEST_TRIAL_NS (20 * NS_PER_MS)
#define LATEST_SAMPLE_NS (200 * NS_PER_MS)
#define CHOICE_ATTEMPTS 8
#define FIRST_HIT_NS 12000
#define FIRST_SCALE 3
#define SWITCH_NS 200

/* Each trial stands for this many entries at its predicted rate, however many it had time for. */
#define NOMINAL_ENTRIES 200
#define FEWEST_RECORDS 10
#define TRIALS_IN_A_HURRY 60

/* What is known of one recording. */
struct scaling {
	GHashTable *programs; /* By executable. */
	struct evidence untaken, all;
	unsigned trials;
	uint64_t hits, cost_ns; /* In the open window. */
};

struct breakpoints {
	struct commons *commons;
	struct trials *trials; /* NULL on a machine without breakpoints. */
	struct account *account;
	GHashTable *scalings; /* By recording. */
	double hit_ns;
	bool has_timed_hits;
	uint64_t sampled_ns, sampling_cost_ns; /* At the last drain. */
	/* Of the trial that is under way, if `timer` is set. */
	unsigned timer;
	struct recording *recording;
	const struct image *executable;
	struct candidate candidate;
	double predicted_gap_ns;
};

static bool is_wanted(const struct capture_options *capture,
		      const struct recording_options *recording G_GNUC_UNUSED)
{
	return !capture->exact && !capture->no_breakpoints;
}

static void scaling_free(void *scaling)
{
	g_hash_table_unref(((struct scaling *)scaling)->programs);
	g_free(scaling);
}

static struct scaling *scaling_of(struct breakpoints *breakpoints, struct recording *recording)
{
	struct scaling *scaling = g_hash_table_lookup(breakpoints->scalings, recording);

	if (!scaling) {
		scaling = g_new0(struct scaling, 1);
		scaling->programs =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)program_free);
		g_hash_table_insert(breakpoints->scalings, recording, scaling);
	}
	return scaling;
}

static struct program *program_of(struct breakpoints *breakpoints, struct recording *recording,
				  const struct image *executable)
{
	GHashTable *programs = scaling_of(breakpoints, recording)->programs;
	struct program *program = g_hash_table_lookup(programs, executable);

	if (!program)
		g_hash_table_insert(programs, (void *)executable, program = program_new());
	return program;
}

static void *breakpoints_new(struct commons *commons, struct recording *recording G_GNUC_UNUSED,
			     GError **error G_GNUC_UNUSED)
{
	struct breakpoints *breakpoints = g_new(struct breakpoints, 1);
	g_autoptr(GError) cause = NULL;

	*breakpoints = (struct breakpoints){
		.commons = commons,
		.trials = trials_new(commons, &cause),
		.account = account_open(commons->budget, SPENDER_BREAKPOINTS, 0),
		.scalings = g_hash_table_new_full(NULL, NULL, NULL, scaling_free),
		.hit_ns = FIRST_HIT_NS,
	};
	if (cause) {
		account_set_need(breakpoints->account, NEED_NOTHING);
		log_warning("%s, so calls are given as shares and not as counts; --exact counts them",
			    cause->message);
	}
	return breakpoints;
}

static void breakpoints_free(void *self)
{
	struct breakpoints *breakpoints = self;

	g_clear_handle_id(&breakpoints->timer, g_source_remove);
	g_clear_pointer(&breakpoints->trials, trials_free);
	account_close(breakpoints->account);
	g_hash_table_unref(breakpoints->scalings);
	g_free(breakpoints);
}

static void end_trial(struct breakpoints *breakpoints)
{
	const struct trial_log *log = trial_end(breakpoints->trials);
	struct scaling *scaling = scaling_of(breakpoints, breakpoints->recording);
	const struct trial_result result = trial_result(log, breakpoints->hit_ns);

	g_clear_handle_id(&breakpoints->timer, g_source_remove);
	if (result.hit_ns) {
		breakpoints->hit_ns = breakpoints->has_timed_hits ? (3 * breakpoints->hit_ns + result.hit_ns) / 4 : result.hit_ns;
		breakpoints->has_timed_hits = true;
	}

	uint64_t cost_ns = log->hit_count * breakpoints->hit_ns + log->switches * SWITCH_NS +
			   trial_interrupts(breakpoints->trials) * cost_of_interrupt();
	account_pay(breakpoints->account, cost_ns);
	scaling->hits += log->hit_count;
	scaling->cost_ns += cost_ns;
	scaling->trials++;
	if (g_getenv("XP")) {
		const struct function *f = binary_function_at(breakpoints->candidate.image->binary, breakpoints->candidate.address);
		fprintf(stderr, "XP %s %f %u %f %f %f %d %llu %u |", f ? f->name : "?", breakpoints->candidate.weight_per_ns, result.entries, result.undisturbed_ns, result.doubt_ns, result.hit_ns, result.was_cut_short, log->exposure_ns, log->switches);
		for (unsigned i = 0; i < log->hit_count; i++) fprintf(stderr, " %u%s", log->hits[i].exposure_ns - (i ? log->hits[i-1].exposure_ns : 0), log->hits[i].is_twin ? "t" : "");
		fprintf(stderr, "\n");
	}
	if (!log->is_over || result.undisturbed_ns <= result.doubt_ns)
		return;

	double nominal_ns = NOMINAL_ENTRIES * breakpoints->predicted_gap_ns;
	program_add_trial(program_of(breakpoints, breakpoints->recording, breakpoints->executable),
			  &breakpoints->candidate, result.entries * nominal_ns / result.undisturbed_ns,
			  nominal_ns);
}

static gboolean on_trial_over(void *self)
{
	struct breakpoints *breakpoints = self;

	breakpoints->timer = 0;
	end_trial(breakpoints);
	return G_SOURCE_REMOVE;
}

/* Samples fall where the targets spend their time, so the latest is a fair pick. */
static struct member *find_busy_member(const struct commons *commons, struct trial_plan *plan)
{
	const volatile struct cpu_activity *activities = tracker_cpu_activities(commons->tracker);

	for (int cpu = 0, cpus = libbpf_num_possible_cpus(); cpu < cpus; cpu++) {
		if (activities[cpu].sampled_at_ns > activities[plan->cpu].sampled_at_ns)
			plan->cpu = cpu;
	}

	const struct cpu_activity latest = activities[plan->cpu];
	struct member *member = commons_member(commons, latest.space);

	plan->layout = latest.layout;
	if (!member || member->has_exited || member->recording->is_finishing ||
	    !spaces_share_program(latest.space, history_latest_space(member->history)) ||
	    clock_ns(CLOCK_MONOTONIC) - latest.sampled_at_ns > LATEST_SAMPLE_NS)
		return NULL;

	/* A debugger may want every register for its watchpoints. */
	pid_t tracer = process_tracer(member->pid);
	return tracer && tracer != getpid() ? NULL : member;
}

static bool place(const struct member *member, const struct candidate *candidate,
		  struct trial_plan *plan)
{
	const struct mapping *mapping = member_mapping_of(member, candidate->image);
	struct instruction first;

	if (!mapping || !mapping->image->binary ||
	    !instruction_decode(mapping->image->binary, candidate->address, &first) ||
	    first.transfer != TRANSFER_NONE || first.is_system_call)
		return false;
	plan->address = candidate->address + mapping->bias;
	plan->twin_address = plan->address + first.length;
	return true;
}

static void begin_trial(struct breakpoints *breakpoints)
{
	struct trial_plan plan = {.most_entries = ENTRIES_PER_TRIAL};
	struct member *member = find_busy_member(breakpoints->commons, &plan);

	if (!member)
		return;

	g_autoptr(GArray) candidates =
		program_candidates(program_of(breakpoints, member->recording, member->executable));
	double target = exp(g_random_double_range(log(100), log(300000))), best = 1e30;
	const struct candidate *chosen = NULL;
	array_for_each(const struct candidate, c, candidates) {
		double d = fabs(log(1 / (c->weight_per_ns * FIRST_SCALE) / target)) + g_random_double() * 0.5;
		if (d < best && place(member, c, &plan)) best = d, chosen = c;
	}
	if (!chosen || !place(member, chosen, &plan))
		return;
	breakpoints->candidate = *chosen;
	breakpoints->predicted_gap_ns = 1 / (chosen->weight_per_ns * FIRST_SCALE);
	breakpoints->recording = member->recording;
	breakpoints->executable = member->executable;
	plan.longest_ns = LONGEST_TRIAL_NS;
	if (trial_begin(breakpoints->trials, &plan))
		breakpoints->timer = g_timeout_add(plan.longest_ns / NS_PER_MS + 1, on_trial_over, breakpoints);
}

static void tick(void *self)
{
	struct breakpoints *breakpoints = self;

	if (!breakpoints->trials || breakpoints->timer)
		return;
	account_settle(breakpoints->account, budget_sampled_ns(breakpoints->commons->budget), 0);
	if (account_standing(breakpoints->account) == STANDING_AMPLE || g_getenv("XP"))
		begin_trial(breakpoints);
}

static void drain(void *self)
{
	struct breakpoints *breakpoints = self;
	const struct budget *budget = breakpoints->commons->budget;
	double cost_share = (double)(budget_sampling_cost_ns(budget) - breakpoints->sampling_cost_ns) /
			    MAX(budget_sampled_ns(budget) - breakpoints->sampled_ns, 1);

	breakpoints->sampled_ns = budget_sampled_ns(budget);
	breakpoints->sampling_cost_ns = budget_sampling_cost_ns(budget);
	pointers_for_each(struct recording, recording, breakpoints->commons->recordings) {
		struct scaling *scaling = scaling_of(breakpoints, recording);
		GHashTableIter programs;
		void *program;

		g_hash_table_iter_init(&programs, scaling->programs);
		while (g_hash_table_iter_next(&programs, NULL, &program)) {
			if (!program_settle(program, MIN(cost_share, HIGHEST_OVERHEAD), &scaling->untaken))
				g_hash_table_iter_remove(&programs);
		}
	}
}

static void stop(void *self, struct recording *recording)
{
	struct breakpoints *breakpoints = self;

	if (breakpoints->timer && breakpoints->recording == recording)
		end_trial(breakpoints);
}

static void take(void *self, struct recording *recording)
{
	struct scaling *scaling = scaling_of(self, recording);
	uint64_t *totals = recording->window->profile->totals;
	const struct evidence *evidence = &scaling->untaken;
	double credence = 1;

	totals[TOTAL_BREAKPOINT_HITS] += scaling->hits;
	totals[TOTAL_BREAKPOINT_COST_NS] += scaling->cost_ns;
	scaling->hits = scaling->cost_ns = 0;
	if (evidence->records < FEWEST_RECORDS) {
		if (!recording->is_finishing)
			return;

		/* Too little to be a scale by itself, but a merge of short captures adds up to one. */
		double most_entries = (double)FEWEST_SCALE_ENTRIES * evidence->records / FEWEST_RECORDS;
		credence = evidence->entries > most_entries ? most_entries / evidence->entries : 1;
	}
	totals[TOTAL_SCALE_ENTRIES] += evidence->entries * credence;
	totals[TOTAL_SCALE_WEIGHT] += evidence->weight * credence;
	scaling->untaken = (struct evidence){0};
}

static void add_progress(void *self, struct recording *recording,
			 struct recording_progress *progress)
{
	progress->cost_ns += scaling_of(self, recording)->cost_ns;
}

static void forget_recording(void *self, struct recording *recording)
{
	stop(self, recording);
	g_hash_table_remove(((struct breakpoints *)self)->scalings, recording);
}

static void see_time(void *self, const struct member *member, uint64_t ns)
{
	program_see_time(program_of(self, member->recording, member->executable), ns);
}

static void see_branch(void *self, const struct member *member, const struct image *target,
		       const struct sampled_branch *branch)
{
	program_see_branch(program_of(self, member->recording, member->executable), target, branch);
}

const struct collector_ops breakpoints_collector = {
	.is_shared = true,
	.is_wanted = is_wanted,
	.open = breakpoints_new,
	.close = breakpoints_free,
	.tick = tick,
	.drain = drain,
	.stop = stop,
	.take = take,
	.add_progress = add_progress,
	.forget_recording = forget_recording,
	.see_time = see_time,
	.see_branch = see_branch,
};
