/*
 * A trial counts the entries of a few sampled functions for some milliseconds. Dividing a
 * function's rate of entries by its sampled weight gives the instruction rate.
 */
#include "collect/breakpoints/breakpoints.h"

#include <math.h>

#include "base/log.h"
#include "base/units.h"
#include "collect/breakpoints/debug_unit.h"
#include "collect/breakpoints/placement.h"
#include "collect/breakpoints/rate.h"
#include "collect/breakpoints/scaling.h"
#include "collect/breakpoints/trial.h"
#include "collect/kernel/events.h"
#include "collect/probes/link.h"
#include "target/process.h"

#define ENTRIES_PER_TRIAL 16
#define ENTRIES_WHEN_TIMING 32
#define SHORTEST_TRIAL_MS 4
#define LONGEST_TRIAL_MS 16
#define GAPS_PER_TRIAL 12
#define LATEST_SAMPLE_NS (200 * NS_PER_MS)
#define FEWEST_HOT_SAMPLES 3
#define FIRST_WATCH_ATTEMPTS 4

/* What a context switch costs more during a trial on a whole CPU. */
#define SWITCH_NS 200

/* A thread's trial lasts for some of its own CPU time, and is given this long to get that. */
#define LONGEST_WAIT_FOR_THREAD_NS (100 * NS_PER_MS)

/* A trial takes some of bpfprof's own time too, so they slow down once there are many. */
#define LATE_TRIAL_INTERVAL_NS (2 * NS_PER_SECOND)

/*
 * Entries come in bursts, so a function is tried only if its mean gap is this many times the
 * shortest that can be timed.
 */
#define GAP_MARGIN 4

/*
 * Each function counts the same in the result, until its entries are further apart than this many
 * hits take. A rarer one counts for less, as few samples show it.
 */
#define FULL_INFLUENCE_HITS 16

/* A breakpoint may add this share to the program's time by slowing the code around it. */
#define MOST_SLOWDOWN 0.03

/* A function that has a breakpoint. */
struct watch {
	struct candidate candidate;
	struct image *image;
	double gap_ns; /* As samples predict it. */
};

struct running_trial {
	unsigned timer; /* 0 if there is none. */
	pid_t thread;	/* 0 for a trial on a whole CPU. */
	struct recording *recording;
	const struct image *executable;
	struct disturbance disturbance;
	struct watch watches[MAX_BREAKPOINTS];
	unsigned watch_count;
};

struct breakpoints {
	struct shared_state *shared;
	struct trials *trials; /* NULL on a machine without breakpoints. */
	struct account *account;
	GHashTable *scalings; /* By recording. */
	struct running_trial running;
	uint64_t last_trial_ns;
	unsigned turn;
	uint64_t sampled_ns, sampling_cost_ns; /* At the last drain. */
};

static bool is_wanted(const struct capture_options *capture,
		      const struct recording_options *recording G_GNUC_UNUSED)
{
	return !capture->exact && !capture->no_breakpoints;
}

static void yield_to_probes(void *self);

static void *breakpoints_new(struct shared_state *shared, struct recording *recording G_GNUC_UNUSED,
			     GError **error G_GNUC_UNUSED)
{
	struct breakpoints *breakpoints = g_new(struct breakpoints, 1);
	g_autoptr(GError) cause = NULL;

	*breakpoints = (struct breakpoints){
		.shared = shared,
		.trials = trials_new(shared, &cause),
		.account = account_open(shared->budget, SPENDER_BREAKPOINTS, 0),
		.scalings = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)scaling_free),
	};
	if (debug_unit.steps_over_hits)
		probe_links_announce_to(yield_to_probes, breakpoints);
	if (cause) {
		account_set_need(breakpoints->account, NEED_NOTHING);
		log_warning("%s, so calls are given as shares unless the program keeps counters of "
			    "its own; --exact counts them",
			    cause->message);
	}
	return breakpoints;
}

static void breakpoints_free(void *self)
{
	struct breakpoints *breakpoints = self;

	probe_links_announce_to(NULL, NULL);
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

static void add_finding(struct callees *callees, const struct running_trial *trial,
			const struct trial_log *log, unsigned index)
{
	const struct watch *watch = &trial->watches[index];
	const struct disturbance correction = {trial->disturbance.hit_ns,
					       debug_unit.hits_leave_vm ? trial->disturbance.cold_ns
									: 0};
	const struct trial_rate rate = trial_rate(log, index, &correction);
	const struct finding finding = {
		rate.entries_per_ns,
		rate.least_entries_per_ns,
		MIN(watch->gap_ns, FULL_INFLUENCE_HITS * trial->disturbance.hit_ns),
	};

	log_debug("trial at %#" G_GINT64_MODIFIER
		  "x: %u entries in %llu ns; a gap of %.0f ns, and %.0f predicted",
		  watch->candidate.address, log->entries[index], log->exposure_ns,
		  1 / rate.entries_per_ns, watch->gap_ns);
	if (!rate.is_known)
		return;
	/*
	 * A function that is usually slow may just have had a burst. But one that was expected to
	 * be fast, and so had its trap timed, is too fast to measure and is not tried again.
	 */
	if (rate.is_too_fast && log->times_trap)
		callees_rule_out(callees, &watch->candidate);
	else
		callees_add_trial(callees, &watch->candidate, watch->image, &finding);
}

static void release_watches(struct running_trial *trial)
{
	while (trial->watch_count > 0)
		image_unref(trial->watches[--trial->watch_count].image);
}

/*
 * A thread's events are loaded and unloaded at each of its switches, which is taken to cost as much
 * as an interrupt. What follows a hit is then taken to cost as much as the hit.
 */
static uint64_t cost_of_trial(const struct running_trial *trial, const struct trial_log *log)
{
	double hit_ns = trial_rate(log, 0, &trial->disturbance).hit_ns;
	double after_hit_ns = trial->thread ? hit_ns : trial->disturbance.cold_ns / 2;
	uint64_t switch_ns = trial->thread ? cost_of_interrupt() : SWITCH_NS;
	unsigned interrupts =
		TRIAL_INTERRUPTS + BREAKPOINT_INTERRUPTS * (trial->watch_count + log->times_trap);

	return log->hit_count * (hit_ns + after_hit_ns) + log->switches * switch_ns +
	       interrupts * cost_of_interrupt();
}

static void end_trial(struct breakpoints *breakpoints)
{
	struct running_trial *trial = &breakpoints->running;
	const struct trial_log *log = trial_end(breakpoints->trials);
	struct scaling *scaling = scaling_of(breakpoints, trial->recording);
	uint64_t cost_ns = cost_of_trial(trial, log);

	g_clear_handle_id(&trial->timer, g_source_remove);
	account_pay(breakpoints->account, cost_ns);
	scaling_add_cost(scaling, log->hit_count, cost_ns);
	for (unsigned i = 0; i < trial->watch_count; i++)
		add_finding(scaling_callees(scaling, trial->executable), trial, log, i);
	release_watches(trial);
}

static gboolean on_trial_over(void *self)
{
	struct breakpoints *breakpoints = self;

	if (breakpoints->running.thread &&
	    !trial_finish_by(breakpoints->trials,
			     breakpoints->last_trial_ns + LONGEST_WAIT_FOR_THREAD_NS))
		return G_SOURCE_CONTINUE;
	breakpoints->running.timer = 0;
	end_trial(breakpoints);
	return G_SOURCE_REMOVE;
}

/* A new probe may be on an instruction that has a breakpoint; see breakpoints_are_safe_in(). */
static void yield_to_probes(void *self)
{
	struct breakpoints *breakpoints = self;

	if (breakpoints->running.timer)
		end_trial(breakpoints);
}

/*
 * Picks the process and CPU of the latest sample. Samples fall where the targets spend their time,
 * so that choice is unbiased.
 */
static struct member *find_busy_member(const struct shared_state *shared, struct trial_plan *plan)
{
	const volatile struct cpu_activity *activities = tracker_cpu_activities(shared->tracker);

	for (int cpu = 0, cpus = libbpf_num_possible_cpus(); cpu < cpus; cpu++) {
		if (activities[cpu].sampled_at_ns > activities[plan->cpu].sampled_at_ns)
			plan->cpu = cpu;
	}

	const struct cpu_activity latest = activities[plan->cpu];
	struct member *member = member_by_space(shared, latest.space);

	plan->layout = latest.layout;
	plan->thread = debug_unit.steps_over_hits ? latest.thread : 0;
	plan->sampling_cost_ns = latest.cost_ns;
	if (!member || member->has_exited || member->recording->is_finishing ||
	    !spaces_share_program(latest.space, history_latest_space(member->history)) ||
	    clock_ns(CLOCK_MONOTONIC) - latest.sampled_at_ns > LATEST_SAMPLE_NS ||
	    (debug_unit.steps_over_hits && process_of_thread(plan->thread) != member->pid))
		return NULL;
	return member;
}

/* A debugger may want every debug register for its watchpoints. */
static bool has_debugger(const struct member *member)
{
	pid_t tracer = process_tracer(member->pid);

	return tracer && tracer != getpid();
}

static bool has_address(const struct trial_plan *plan, uint64_t address)
{
	for (unsigned i = 0; i < plan->count; i++) {
		if (plan->addresses[i] == address)
			return true;
	}
	return false;
}

/* Adds a function whose entries are at least `least_gap_ns` apart, if one turns up. */
static void add_watch(struct breakpoints *breakpoints, const struct member *member, enum pick pick,
		      double least_gap_ns, struct trial_plan *plan)
{
	struct running_trial *trial = &breakpoints->running;
	double scale = scaling_estimate(scaling_of(breakpoints, member->recording));
	double pass_ns = trials_pass_ns(breakpoints->trials);
	const struct pick_limits limits = {1 / (scale * least_gap_ns),
					   pass_ns > 0 ? MOST_SLOWDOWN / (scale * pass_ns)
						       : INFINITY};
	struct candidate candidate;
	struct placement place;

	if (!callees_pick(callees_of(breakpoints, member), pick, &limits, &candidate))
		return;

	const struct mapping *mapping = member_mapping_of(member, candidate.image);
	double gap_ns = 1 / (scale * candidate.weight_per_ns);
	bool times_trap = needs_trap_timing(&trial->disturbance, gap_ns);

	if (!mapping || !mapping->image->binary)
		return;
	if (!placement_find(mapping->image->binary, candidate.place, &place)) {
		callees_rule_out(callees_of(breakpoints, member), &candidate);
		return;
	}

	uint64_t counter = place.counter + mapping->bias;
	uint64_t last = (times_trap ? place.next : place.counter) + mapping->bias;
	bool has_room_for_two = plan->count == 0 && trials_registers(breakpoints->trials) > 1;

	if (has_address(plan, counter) || (times_trap && !has_room_for_two))
		return;
	/* Neither rules it out for good: its calls may thin out, and a probe can go away. */
	if ((times_trap && !place.next) ||
	    !breakpoints_are_safe_in(plan->thread, candidate.place + mapping->bias, last)) {
		callees_pass_over(callees_of(breakpoints, member), &candidate);
		return;
	}
	trial->watches[trial->watch_count++] =
		(struct watch){candidate, image_ref(mapping->image), gap_ns};
	plan->addresses[plan->count++] = counter;
	plan->longest_ns =
		CLAMP(GAPS_PER_TRIAL * gap_ns, plan->longest_ns, LONGEST_TRIAL_MS * NS_PER_MS);
	if (times_trap) {
		plan->addresses[plan->count++] = last;
		plan->times_trap = true;
		plan->most_entries = ENTRIES_WHEN_TIMING;
	}
}

/*
 * People read the hottest functions first, so those get the first breakpoint every other time. The
 * others go to rare functions, whose hits disturb the program least and so give the best
 * instruction rate.
 */
static void choose_watches(struct breakpoints *breakpoints, const struct member *member,
			   struct trial_plan *plan)
{
	const struct disturbance *disturbance = &breakpoints->running.disturbance;
	enum pick first = breakpoints->turn++ % 2 ? PICK_HOTTEST : PICK_STEADY;

	for (int i = 0; i < FIRST_WATCH_ATTEMPTS && !plan->count; i++)
		add_watch(breakpoints, member, first, GAP_MARGIN * shortest_gap_ns(disturbance),
			  plan);
	for (unsigned i = plan->count;
	     !plan->times_trap && i < trials_registers(breakpoints->trials); i++)
		add_watch(breakpoints, member, PICK_ANY,
			  GAP_MARGIN * (disturbance->hit_ns + disturbance->cold_ns), plan);
}

static void begin_trial(struct breakpoints *breakpoints)
{
	struct running_trial *trial = &breakpoints->running;
	struct trial_plan plan = {.most_entries = ENTRIES_PER_TRIAL,
				  .longest_ns = SHORTEST_TRIAL_MS * NS_PER_MS};
	struct member *member = find_busy_member(breakpoints->shared, &plan);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!member)
		return;

	bool is_uncertain = scaling_is_uncertain(scaling_of(breakpoints, member->recording));

	account_set_need(breakpoints->account, NEED_LITTLE);
	if (!is_uncertain && now_ns - breakpoints->last_trial_ns < LATE_TRIAL_INTERVAL_NS)
		return;
	*trial = (struct running_trial){
		.thread = plan.thread,
		.recording = member->recording,
		.executable = member->executable,
		.disturbance = disturbance_of(trials_hit_ns(breakpoints->trials),
					      callees_footprint(callees_of(breakpoints, member))),
	};
	choose_watches(breakpoints, member, &plan);
	if (is_uncertain && plan.count)
		account_set_need(breakpoints->account, NEED_MUCH);
	if (!plan.count || has_debugger(member) || !trial_begin(breakpoints->trials, &plan)) {
		release_watches(trial);
		return;
	}
	breakpoints->last_trial_ns = now_ns;
	trial->timer = g_timeout_add(plan.longest_ns / NS_PER_MS + 2, on_trial_over, breakpoints);
}

static void tick(void *self)
{
	struct breakpoints *breakpoints = self;

	if (!breakpoints->trials || breakpoints->running.timer)
		return;
	account_settle(breakpoints->account, budget_sampled_ns(breakpoints->shared->budget), 0);
	if (account_standing(breakpoints->account) == STANDING_AMPLE)
		begin_trial(breakpoints);
}

static void drain(void *self)
{
	struct breakpoints *breakpoints = self;
	const struct budget *budget = breakpoints->shared->budget;
	double cost_ns = budget_sampling_cost_ns(budget) - breakpoints->sampling_cost_ns;
	double cost_share = cost_ns / MAX(budget_sampled_ns(budget) - breakpoints->sampled_ns, 1);

	breakpoints->sampled_ns = budget_sampled_ns(budget);
	breakpoints->sampling_cost_ns = budget_sampling_cost_ns(budget);
	pointers_for_each(struct recording, recording, breakpoints->shared->recordings)
		scaling_settle(scaling_of(breakpoints, recording),
			       MIN(cost_share, HIGHEST_OVERHEAD), recording->window);
}

static void stop(void *self, struct recording *recording)
{
	struct breakpoints *breakpoints = self;

	if (breakpoints->running.timer && breakpoints->running.recording == recording)
		end_trial(breakpoints);
}

static void take(void *self, struct recording *recording)
{
	scaling_take_costs(scaling_of(self, recording), recording->window->profile->totals);
}

static void peek(void *self, struct recording *recording)
{
	scaling_peek_costs(scaling_of(self, recording), recording->window->profile->totals);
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
	struct callees *callees = callees_of(self, member);
	/*
	 * Only branches that several samples met can be in a hot function, so the rest are not
	 * looked up.
	 */
	const struct function *function =
		branch->samples >= FEWEST_HOT_SAMPLES
			? binary_function_at(target->binary, location_address(branch->to))
			: NULL;

	callees_see_branch(callees, target, branch);
	if (function)
		callees_see_heat(callees, target, function->address, branch->weight);
}

static void see_reading(void *self, const struct member *member,
			const struct counter_reading *reading)
{
	scaling_see_reading(scaling_of(self, member->recording), reading);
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
	.peek = peek,
	.add_progress = add_progress,
	.forget_recording = forget_recording,
	.see_time = see_time,
	.see_branch = see_branch,
	.see_reading = see_reading,
};
