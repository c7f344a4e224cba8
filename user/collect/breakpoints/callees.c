#include "collect/breakpoints/callees.h"

#include <float.h>

#include "base/units.h"
#include "collect/breakpoints/debug_unit.h"

/*
 * A trial is compared with the samples of this much CPU time after it. Over the same time, the
 * weights by which functions are chosen decay.
 */
#define HORIZON_NS (30.0 * NS_PER_SECOND)
#define MOST_KEPT 0.9 /* A drain keeps at most this share of a past weight. */
#define LEAST_SAMPLED_NS NS_PER_MS
#define PICK_ATTEMPTS 256

/* A function that only one drain has shown may have run only then, as during start-up. */
#define FEWEST_DRAINS 2

/*
 * A profile holds whole numbers, so entries and weights are both multiplied by this. Only their
 * ratio is used.
 */
#define ROW_PRECISION 8

/* Cache lines that share a slot only make a few more functions wait for a trial. */
#define LINE_SLOTS 1024

#define SEVERAL_CALLS UINT64_MAX

struct callee {
	uint64_t image, address;
	uint64_t past_weight, past_heat;
	uint64_t weight, samples; /* Since the last drain. */
	uint64_t drains;	  /* How many drains have shown it. */
	uint64_t trials;
	uint64_t only_call; /* Its address in the same file, or SEVERAL_CALLS. */
	uint64_t is_ruled_out;
};

struct open_trial {
	struct image *image;
	uint64_t address;
	struct finding finding;
	double weight_per_ns;
	double settled_share; /* How much of HORIZON_NS has passed. */
	double settled_entries;
};

struct callees {
	struct table rows;
	GArray *trials;
	double past_ns;
	uint64_t ns; /* This and `branches` are since the last drain. */
	unsigned branches, footprint;
	float line_weights[LINE_SLOTS]; /* They decay as past_weight does. */
};

static void release_trial(void *trial)
{
	image_unref(((struct open_trial *)trial)->image);
}

struct callees *callees_new(void)
{
	struct callees *callees = g_new0(struct callees, 1);

	table_init(&callees->rows, sizeof(struct callee), 2);
	callees->trials = array_new(struct open_trial);
	g_array_set_clear_func(callees->trials, release_trial);
	return callees;
}

void callees_free(struct callees *callees)
{
	table_done(&callees->rows);
	g_array_unref(callees->trials);
	g_free(callees);
}

static struct callee *find(struct callees *callees, uint64_t image, uint64_t address)
{
	char *values = (char *)table_values(&callees->rows, (uint64_t[]){image, address});

	return values ? (void *)(values - offsetof(struct callee, past_weight)) : NULL;
}

void callees_see_time(struct callees *callees, uint64_t ns)
{
	callees->ns += ns;
}

static unsigned line_slot(uint64_t address)
{
	return address / CODE_LINE_SIZE % LINE_SLOTS;
}

static void see_way_in(struct callee *callee, const struct sampled_branch *branch)
{
	uint64_t call = location_address(branch->from);
	bool is_plain = branch->kind == BRANCH_CALL &&
			location_module(branch->from) == location_module(branch->to);

	callee->only_call = is_plain && (callee->only_call ?: call) == call ? call : SEVERAL_CALLS;
}

/*
 * Only a call proves that an address is a function's entry. Once it is known, jumps to it add to
 * its weight too, since a breakpoint counts those as well.
 */
void callees_see_branch(struct callees *callees, const struct image *target,
			const struct sampled_branch *branch)
{
	const struct callee callee = {.image = (uintptr_t)target,
				      .address = location_address(branch->to),
				      .weight = branch->weight,
				      .samples = branch->samples};
	unsigned from = line_slot(location_address(branch->from)), to = line_slot(callee.address);

	callees->branches++;
	callees->line_weights[to] += branch->weight;
	if (from != to)
		callees->line_weights[from] += branch->weight;
	if (branch->kind == BRANCH_CALL || branch->kind == BRANCH_INDIRECT_CALL ||
	    (branch->kind != BRANCH_RETURN && find(callees, callee.image, callee.address))) {
		table_add(&callees->rows, &callee);
		see_way_in(find(callees, callee.image, callee.address), branch);
	}
}

void callees_see_heat(struct callees *callees, const struct image *image, uint64_t function,
		      uint64_t weight)
{
	struct callee *callee = find(callees, (uintptr_t)image, function);

	if (callee)
		callee->past_heat += weight;
}

unsigned callees_footprint(const struct callees *callees)
{
	return callees->footprint;
}

static bool is_quiet(const struct callees *callees, uint64_t address,
		     const struct pick_limits *limits)
{
	return callees->line_weights[line_slot(address)] / MAX(callees->past_ns, 1) <=
	       limits->passes;
}

/* Its place is 0 if a breakpoint would slow busy code wherever it went. */
static struct candidate candidate_of(const struct callees *callees, const struct callee *callee,
				     const struct pick_limits *limits)
{
	struct candidate candidate = {(void *)callee->image, callee->address, 0,
				      callee->past_weight / MAX(callees->past_ns, 1)};

	if (is_quiet(callees, callee->address, limits))
		candidate.place = callee->address;
	else if (callee->only_call != SEVERAL_CALLS && is_quiet(callees, callee->only_call, limits))
		candidate.place = callee->only_call;
	return candidate;
}

static bool is_eligible(const struct callees *callees, const struct callee *callee, enum pick pick,
			const struct pick_limits *limits)
{
	const struct candidate candidate = candidate_of(callees, callee, limits);

	return callee->past_weight && (pick == PICK_ANY || callee->drains >= FEWEST_DRAINS) &&
	       !callee->is_ruled_out && candidate.place &&
	       candidate.weight_per_ns <= limits->entries;
}

static const struct callee *pick_hottest(const struct callees *callees,
					 const struct pick_limits *limits)
{
	const struct callee *best = NULL;
	double best_priority = -1;

	table_for_each(const struct callee, callee, &callees->rows) {
		double priority = callee->past_heat / (1.0 + callee->trials);

		if (priority > best_priority &&
		    is_eligible(callees, callee, PICK_HOTTEST, limits)) {
			best = callee;
			best_priority = priority;
		}
	}
	return best;
}

bool callees_pick(const struct callees *callees, enum pick pick, const struct pick_limits *limits,
		  struct candidate *candidate)
{
	GArray *rows = callees->rows.rows;

	for (int attempt = 0; attempt < PICK_ATTEMPTS && rows->len > 0; attempt++) {
		const struct callee *callee =
			pick == PICK_HOTTEST ? pick_hottest(callees, limits)
					     : &g_array_index(rows, struct callee,
							      g_random_int_range(0, rows->len));

		if (!callee)
			break;
		*candidate = candidate_of(callees, callee, limits);
		if (is_eligible(callees, callee, pick, limits))
			return true;
	}
	return false;
}

void callees_add_trial(struct callees *callees, const struct candidate *candidate,
		       struct image *image, const struct finding *finding)
{
	struct callee *callee = find(callees, (uintptr_t)image, candidate->address);

	if (!callee)
		return;

	const struct open_trial trial = {
		image_ref(image), candidate->address, *finding, candidate->weight_per_ns, 0, 0};
	callee->trials++;
	g_array_append_val(callees->trials, trial);
}

void callees_pass_over(struct callees *callees, const struct candidate *candidate)
{
	struct callee *callee = find(callees, (uintptr_t)candidate->image, candidate->address);

	if (callee)
		callee->trials++;
}

void callees_rule_out(struct callees *callees, const struct candidate *candidate)
{
	struct callee *callee = find(callees, (uintptr_t)candidate->image, candidate->address);

	if (callee)
		callee->is_ruled_out = true;
}

static void add_to_scatter(struct scatter *scatter, const struct open_trial *trial)
{
	double found = trial->finding.entries_per_ns * trial->finding.influence_ns;
	double predicted = trial->weight_per_ns * trial->finding.influence_ns;

	scatter->found += found;
	scatter->predicted += predicted;
	scatter->found_squared += found * found;
	scatter->products += found * predicted;
	scatter->predicted_squared += predicted * predicted;
}

/* The share of the trial's HORIZON_NS that this drain covers. */
static double share_of(const struct callees *callees, const struct open_trial *trial)
{
	return MIN(callees->ns / HORIZON_NS, 1 - trial->settled_share);
}

/* Adds a row for one trial to the window, in which it stands for `ns` of this drain's CPU time. */
static void settle_trial(struct callees *callees, struct open_trial *trial, double ns,
			 double cost_share, struct window *window)
{
	struct callee *callee = find(callees, (uintptr_t)trial->image, trial->address);
	double entries = trial->finding.entries_per_ns * ns;
	const struct breakpoint_trial row = {
		.function = location_make(window_module(window, trial->image), trial->address),
		.trials = trial->settled_share == 0,
		.entries = saturating_round(entries),
		/*
		 * This is the growth of the square, so that a trial's rows add up to the square of
		 * its total.
		 */
		.entries_squared =
			saturating_round(entries * (2 * trial->settled_entries + entries)),
		.least_entries = saturating_round(trial->finding.least_entries_per_ns * ns),
		.weight = saturating_round(ns * callee->weight / (callees->ns * (1 - cost_share))),
		.samples = callee->samples,
	};

	trial->settled_share += share_of(callees, trial);
	trial->settled_entries += entries;
	callee->samples = 0;
	if (!callee->is_ruled_out && row.function)
		table_add(&window->profile->breakpoint_trials, &row);
}

/*
 * Divides the drain's CPU time among the open trials. In a merge, each capture then counts by its
 * length and not by its number of trials.
 */
static void settle_trials(struct callees *callees, double cost_share, struct window *window,
			  struct scatter *scatter)
{
	double all_influence = 0;

	array_for_each(const struct open_trial, trial, callees->trials)
		all_influence += trial->finding.influence_ns * share_of(callees, trial);
	for (unsigned i = callees->trials->len; all_influence > 0 && i-- > 0;) {
		struct open_trial *trial = &g_array_index(callees->trials, struct open_trial, i);
		double influence =
			trial->finding.influence_ns * share_of(callees, trial) / all_influence;

		if (trial->settled_share == 0)
			add_to_scatter(scatter, trial);
		settle_trial(callees, trial, ROW_PRECISION * influence * callees->ns, cost_share,
			     window);
		if (trial->settled_share > 1 - FLT_EPSILON)
			g_array_remove_index_fast(callees->trials, i);
	}
}

/* Drops the functions whose weight has decayed to zero, unless they have an open trial. */
static void forget_faded(struct callees *callees)
{
	struct table rows;

	table_init(&rows, sizeof(struct callee), 2);
	table_for_each(const struct callee, callee, &callees->rows) {
		if (callee->past_weight)
			table_add(&rows, callee);
	}
	array_for_each(const struct open_trial, trial, callees->trials)
		table_add(&rows, &(struct callee){.image = (uintptr_t)trial->image,
						  .address = trial->address});
	table_done(&callees->rows);
	callees->rows = rows;
}

bool callees_settle(struct callees *callees, double cost_share, struct window *window,
		    struct scatter *scatter)
{
	double kept = MIN(HORIZON_NS / (HORIZON_NS + callees->ns), MOST_KEPT);
	unsigned faded = 0;

	settle_trials(callees, cost_share, window, scatter);
	table_for_each(struct callee, callee, &callees->rows) {
		callee->past_weight = callee->past_weight * kept + callee->weight;
		callee->past_heat = callee->past_heat * kept;
		callee->drains += callee->weight > 0;
		callee->weight = callee->samples = 0;
		faded += callee->past_weight == 0;
	}
	if (faded > callees->rows.rows->len / 2)
		forget_faded(callees);
	for (unsigned i = 0; i < LINE_SLOTS; i++)
		callees->line_weights[i] *= kept;
	callees->past_ns = callees->past_ns * kept + callees->ns;
	callees->footprint = MAX(callees->footprint, callees->branches);
	callees->ns = callees->branches = 0;
	return callees->past_ns >= LEAST_SAMPLED_NS;
}
