#include "collect/breakpoints/callees.h"

#include "base/units.h"

/* For so much CPU time a trial is held against samples, and what samples said fades to a half. */
#define HORIZON_NS (30.0 * NS_PER_SECOND)
#define MOST_KEPT 0.9 /* At each drain. */
#define LEAST_SAMPLED_NS NS_PER_MS
#define PICK_ATTEMPTS 256

/* A function that one drain alone has shown may have run only then, as at the start. */
#define FEWEST_DRAINS 2

struct callee {
	uint64_t image, address;
	uint64_t past_weight;
	uint64_t weight, records; /* Since the last drain. */
	uint64_t drains;	  /* That have shown it. */
	uint64_t is_ruled_out;
};

struct open_trial {
	uint64_t image, address;
	double entries_per_ns, weight_per_ns, ns;
	double left_ns; /* Of its horizon. */
};

struct callees {
	struct table rows;
	GArray *trials;
	double past_ns;
	uint64_t ns; /* Since the last drain, as is the next. */
	unsigned branches, footprint;
};

struct callees *callees_new(void)
{
	struct callees *callees = g_new0(struct callees, 1);

	table_init(&callees->rows, sizeof(struct callee), 2);
	callees->trials = array_new(struct open_trial);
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

/* Only a call shows that an address is an entry, but a breakpoint counts the jumps there too. */
void callees_see_branch(struct callees *callees, const struct image *target,
			const struct sampled_branch *branch)
{
	const struct callee callee = {.image = (uintptr_t)target,
				      .address = location_address(branch->to),
				      .weight = branch->weight,
				      .records = branch->records};

	callees->branches++;
	if (branch->kind == BRANCH_CALL || branch->kind == BRANCH_INDIRECT_CALL ||
	    (branch->kind != BRANCH_RETURN && find(callees, callee.image, callee.address)))
		table_add(&callees->rows, &callee);
}

unsigned callees_footprint(const struct callees *callees)
{
	return callees->footprint;
}

bool callees_pick(const struct callees *callees, double most_weight_per_ns,
		  struct candidate *candidate)
{
	GArray *rows = callees->rows.rows;

	for (int attempt = 0; attempt < PICK_ATTEMPTS && rows->len > 0; attempt++) {
		const struct callee *callee =
			&g_array_index(rows, struct callee, g_random_int_range(0, rows->len));

		*candidate = (struct candidate){(void *)callee->image, callee->address,
						callee->past_weight / MAX(callees->past_ns, 1)};
		if (callee->past_weight && callee->drains >= FEWEST_DRAINS &&
		    !callee->is_ruled_out && candidate->weight_per_ns <= most_weight_per_ns)
			return true;
	}
	return false;
}

void callees_add_trial(struct callees *callees, const struct candidate *candidate,
		       double entries_per_ns, double ns)
{
	const struct open_trial trial = {(uintptr_t)candidate->image,
					 candidate->address,
					 entries_per_ns,
					 candidate->weight_per_ns,
					 ns,
					 HORIZON_NS};

	if (find(callees, trial.image, trial.address))
		g_array_append_val(callees->trials, trial);
}

void callees_rule_out(struct callees *callees, const struct candidate *candidate)
{
	struct callee *callee = find(callees, (uintptr_t)candidate->image, candidate->address);

	if (callee)
		callee->is_ruled_out = true;
}

static void add_to_scatter(struct scatter *scatter, const struct open_trial *trial)
{
	double found = trial->entries_per_ns * trial->ns;
	double predicted = trial->weight_per_ns * trial->ns;

	scatter->found += found;
	scatter->predicted += predicted;
	scatter->found_squared += found * found;
	scatter->products += found * predicted;
	scatter->predicted_squared += predicted * predicted;
}

static void settle_trial(struct callees *callees, struct open_trial *trial, double cost_share,
			 struct evidence *sum)
{
	struct callee *callee = find(callees, trial->image, trial->address);
	double covered_ns = MIN(callees->ns, trial->left_ns);
	double ns = trial->ns * covered_ns / HORIZON_NS;

	if (!callee->is_ruled_out) {
		if (trial->left_ns == HORIZON_NS)
			add_to_scatter(&sum->scatter, trial);
		sum->trials += trial->left_ns == HORIZON_NS && trial->entries_per_ns > 0;
		sum->entries += ns * trial->entries_per_ns;
		sum->weight += ns * callee->weight / (callees->ns * (1 - cost_share));
		sum->records += callee->records;
		callee->records = 0;
	}
	trial->left_ns -= covered_ns;
}

/* A function with an open trial keeps its row. */
static void forget_faded(struct callees *callees)
{
	struct table rows;

	table_init(&rows, sizeof(struct callee), 2);
	table_for_each(const struct callee, callee, &callees->rows) {
		if (callee->past_weight)
			table_add(&rows, callee);
	}
	array_for_each(const struct open_trial, trial, callees->trials)
		table_add(&rows,
			  &(struct callee){.image = trial->image, .address = trial->address});
	table_done(&callees->rows);
	callees->rows = rows;
}

bool callees_settle(struct callees *callees, double cost_share, struct evidence *sum)
{
	double kept = MIN(HORIZON_NS / (HORIZON_NS + callees->ns), MOST_KEPT);
	unsigned faded = 0;

	for (unsigned i = callees->trials->len; callees->ns > 0 && i-- > 0;) {
		struct open_trial *trial = &g_array_index(callees->trials, struct open_trial, i);

		settle_trial(callees, trial, cost_share, sum);
		if (trial->left_ns <= 0)
			g_array_remove_index_fast(callees->trials, i);
	}
	table_for_each(struct callee, callee, &callees->rows) {
		callee->past_weight = callee->past_weight * kept + callee->weight;
		callee->drains += callee->weight > 0;
		callee->weight = callee->records = 0;
		faded += callee->past_weight == 0;
	}
	if (faded > callees->rows.rows->len / 2)
		forget_faded(callees);
	callees->past_ns = callees->past_ns * kept + callees->ns;
	callees->footprint = MAX(callees->footprint, callees->branches);
	callees->ns = callees->branches = 0;
	return callees->past_ns >= LEAST_SAMPLED_NS;
}
