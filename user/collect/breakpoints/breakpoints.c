/*
 * A trial counts the entries of a function that samples have seen, for a moment. Its rate against
 * the function's sampled weight says how many executions a unit of weight stands for.
 */
#include "collect/breakpoints/breakpoints.h"

#include "base/log.h"
#include "base/units.h"
#include "binary/instruction.h"
#include "collect/breakpoints/rate.h"
#include "collect/breakpoints/scaling.h"
#include "collect/breakpoints/trial.h"
#include "collect/kernel/events.h"
#include "target/process.h"

#define ENTRIES_PER_TRIAL 16
#define ENTRIES_WITH_TWIN 32
#define TRIAL_MS 4
#define LATEST_SAMPLE_NS (200 * NS_PER_MS)
#define SWITCH_NS 200

/* A trial takes some of bpfprof's own time too, so they slow down once there are many. */
#define LATE_TRIAL_INTERVAL_NS (2 * NS_PER_SECOND)

/* Entries come in fits, so their mean gap must be this much above the shortest. */
#define GAP_MARGIN 4

/* All functions have the same say, except that a rarer one than this has less, for its few samples.
 */
#define FULL_SAY_HITS 4

struct running_trial {
	unsigned timer; /* 0 if there is none. */
	struct recording *recording;
	const struct image *executable;
	struct candidate candidate;
	struct disturbance disturbance;
	double gap_ns; /* As samples predict it. */
};

struct breakpoints {
	struct commons *commons;
	struct trials *trials; /* NULL on a machine without breakpoints. */
	struct account *account;
	GHashTable *scalings; /* By recording. */
	struct running_trial running;
	uint64_t last_trial_ns;
	uint64_t sampled_ns, sampling_cost_ns; /* At the last drain. */
};

static bool is_wanted(const struct capture_options *capture,
		      const struct recording_options *recording G_GNUC_UNUSED)
{
	return !capture->exact && !capture->no_breakpoints;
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
		.scalings = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)scaling_free),
	};
	if (cause) {
		account_set_need(breakpoints->account, NEED_NOTHING);
		log_warning(
			"%s, so calls are given as shares and not as counts; --exact counts them",
			cause->message);
	}
	return breakpoints;
}

static void breakpoints_free(void *self)
{
	struct breakpoints *breakpoints = self;

	g_clear_pointer(&breakpoints->trials, trials_free);
	account_close(breakpoints->account);
	g_hash_table_unref(breakpoints->scalings);
	g_free(breakpoints);
}

static struct scaling *scaling_of(struct breakpoints *breakpoints, struct recording *recording)
{
	struct scaling *scaling = g_hash_table_lookup(breakpoints->scalings, recording);

	if (!scaling)
		g_hash_table_insert(breakpoints->scalings, recording, scaling = scaling_new());
	return scaling;
}

static struct callees *callees_of(struct breakpoints *breakpoints, const struct member *member)
{
	return scaling_callees(scaling_of(breakpoints, member->recording), member->executable);
}

static void end_trial(struct breakpoints *breakpoints)
{
	struct running_trial *trial = &breakpoints->running;
	const struct trial_log *log = trial_end(breakpoints->trials);
	const struct trial_rate rate = trial_rate(log, &trial->disturbance);
	struct scaling *scaling = scaling_of(breakpoints, trial->recording);
	struct callees *callees = scaling_callees(scaling, trial->executable);
	uint64_t cost_ns = log->hit_count * (rate.hit_ns + trial->disturbance.cold_ns / 2) +
			   log->switches * SWITCH_NS + TRIAL_INTERRUPTS * cost_of_interrupt();

	g_clear_handle_id(&trial->timer, g_source_remove);
	account_pay(breakpoints->account, cost_ns);
	scaling_add_cost(scaling, log->hit_count, cost_ns);
	log_debug("trial at %#" G_GINT64_MODIFIER
		  "x: %u hits in %llu ns; a gap of %.0f ns, and %.0f "
		  "predicted",
		  trial->candidate.address, log->hit_count, log->exposure_ns,
		  1 / rate.entries_per_ns, trial->gap_ns);
	if (!rate.is_known)
		return;
	/* A calm function may have a fit, but one that was known to be fast is beyond measuring. */
	if (rate.is_too_fast && needs_twin(&trial->disturbance, trial->gap_ns))
		callees_rule_out(callees, &trial->candidate);
	else
		callees_add_trial(callees, &trial->candidate, rate.entries_per_ns,
				  MIN(trial->gap_ns, FULL_SAY_HITS * trial->disturbance.hit_ns));
}

static gboolean on_trial_over(void *self)
{
	struct breakpoints *breakpoints = self;

	breakpoints->running.timer = 0;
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
	return member;
}

/* It may want every debug register for its watchpoints. */
static bool has_debugger(const struct member *member)
{
	pid_t tracer = process_tracer(member->pid);

	return tracer && tracer != getpid();
}

static bool aim(const struct member *member, const struct running_trial *trial,
		struct trial_plan *plan)
{
	const struct mapping *mapping = member_mapping_of(member, trial->candidate.image);
	struct instruction first;

	if (!mapping || !mapping->image->binary ||
	    !instruction_decode(mapping->image->binary, trial->candidate.address, &first))
		return false;
	plan->address = trial->candidate.address + mapping->bias;
	if (!needs_twin(&trial->disturbance, trial->gap_ns))
		return true;
	plan->twin_address = plan->address + first.length;
	plan->most_entries = ENTRIES_WITH_TWIN;
	return first.transfer == TRANSFER_NONE && !first.is_system_call;
}

static void begin_trial(struct breakpoints *breakpoints)
{
	struct running_trial *trial = &breakpoints->running;
	struct trial_plan plan = {.most_entries = ENTRIES_PER_TRIAL,
				  .longest_ns = TRIAL_MS * NS_PER_MS};
	struct member *member = find_busy_member(breakpoints->commons, &plan);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!member)
		return;

	const struct scaling *scaling = scaling_of(breakpoints, member->recording);
	const struct callees *callees = callees_of(breakpoints, member);
	double scale = scaling_estimate(scaling);

	*trial = (struct running_trial){
		.recording = member->recording,
		.executable = member->executable,
		.disturbance = disturbance_of(trials_hit_ns(breakpoints->trials),
					      callees_footprint(callees)),
	};
	account_set_need(breakpoints->account, NEED_LITTLE);
	if ((!scaling_is_young(scaling) &&
	     now_ns - breakpoints->last_trial_ns < LATE_TRIAL_INTERVAL_NS) ||
	    !callees_pick(callees, 1 / (scale * GAP_MARGIN * shortest_gap_ns(&trial->disturbance)),
			  &trial->candidate))
		return;
	trial->gap_ns = 1 / (scale * trial->candidate.weight_per_ns);
	if (scaling_is_young(scaling))
		account_set_need(breakpoints->account, NEED_MUCH);
	if (!aim(member, trial, &plan) || has_debugger(member) ||
	    !trial_begin(breakpoints->trials, &plan))
		return;
	breakpoints->last_trial_ns = now_ns;
	trial->timer = g_timeout_add(TRIAL_MS + 1, on_trial_over, breakpoints);
}

static void tick(void *self)
{
	struct breakpoints *breakpoints = self;

	if (!breakpoints->trials || breakpoints->running.timer)
		return;
	account_settle(breakpoints->account, budget_sampled_ns(breakpoints->commons->budget), 0);
	if (account_standing(breakpoints->account) == STANDING_AMPLE)
		begin_trial(breakpoints);
}

static void drain(void *self)
{
	struct breakpoints *breakpoints = self;
	const struct budget *budget = breakpoints->commons->budget;
	double cost_ns = budget_sampling_cost_ns(budget) - breakpoints->sampling_cost_ns;
	double cost_share = cost_ns / MAX(budget_sampled_ns(budget) - breakpoints->sampled_ns, 1);

	breakpoints->sampled_ns = budget_sampled_ns(budget);
	breakpoints->sampling_cost_ns = budget_sampling_cost_ns(budget);
	pointers_for_each(struct recording, recording, breakpoints->commons->recordings)
		scaling_settle(scaling_of(breakpoints, recording),
			       MIN(cost_share, HIGHEST_OVERHEAD));
}

static void stop(void *self, struct recording *recording)
{
	struct breakpoints *breakpoints = self;

	if (breakpoints->running.timer && breakpoints->running.recording == recording)
		end_trial(breakpoints);
}

static void take(void *self, struct recording *recording)
{
	scaling_take(scaling_of(self, recording), !recording->is_finishing,
		     recording->window->profile->totals);
}

static void add_progress(void *self, struct recording *recording,
			 struct recording_progress *progress)
{
	progress->cost_ns += scaling_cost_ns(scaling_of(self, recording));
}

static void forget_recording(void *self, struct recording *recording)
{
	stop(self, recording);
	g_hash_table_remove(((struct breakpoints *)self)->scalings, recording);
}

static void see_time(void *self, const struct member *member, uint64_t ns)
{
	callees_see_time(callees_of(self, member), ns);
}

static void see_branch(void *self, const struct member *member, const struct image *target,
		       const struct sampled_branch *branch)
{
	callees_see_branch(callees_of(self, member), target, branch);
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
