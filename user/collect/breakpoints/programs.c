#include "collect/breakpoints/programs.h"

#include "base/units.h"

/* What samples said fades to a half over this much CPU time, and a little at each drain. */
#define MEMORY_NS (10.0 * NS_PER_SECOND)
#define MOST_KEPT 0.9
#define LEAST_SAMPLED_NS NS_PER_MS

struct callee {
	uint64_t image, address;
	uint64_t past_weight;
	uint64_t weight, records; /* Since the last drain. */
	uint64_t was_tried;	  /* Likewise. */
};

struct open_trial {
	uint64_t image, address;
	double entries, ns;
};

struct program {
	struct table callees;
	double past_ns;
	uint64_t ns; /* Since the last drain. */
	GArray *trials;
};

struct program *program_new(void)
{
	struct program *program = g_new0(struct program, 1);

	table_init(&program->callees, sizeof(struct callee), 2);
	program->trials = array_new(struct open_trial);
	return program;
}

void program_free(struct program *program)
{
	table_done(&program->callees);
	g_array_unref(program->trials);
	g_free(program);
}

void program_see_time(struct program *program, uint64_t ns)
{
	program->ns += ns;
}

/* Only a call shows that an address is an entry, but a breakpoint counts the jumps there too. */
void program_see_branch(struct program *program, const struct image *target,
			const struct sampled_branch *branch)
{
	const struct callee callee = {.image = (uintptr_t)target,
				      .address = location_address(branch->to),
				      .weight = branch->weight,
				      .records = branch->records};

	if (branch->kind == BRANCH_CALL || branch->kind == BRANCH_INDIRECT_CALL ||
	    (branch->kind != BRANCH_RETURN && table_values(&program->callees, &callee)))
		table_add(&program->callees, &callee);
}

GArray *program_candidates(const struct program *program)
{
	GArray *candidates = array_new(struct candidate);

	table_for_each(const struct callee, callee, &program->callees) {
		const struct candidate candidate = {(void *)callee->image, callee->address,
						    callee->past_weight / MAX(program->past_ns, 1)};

		if (callee->past_weight)
			g_array_append_val(candidates, candidate);
	}
	return candidates;
}

void program_add_trial(struct program *program, const struct candidate *candidate, double entries,
		       double ns)
{
	const struct open_trial trial = {(uintptr_t)candidate->image, candidate->address, entries,
					 ns};

	g_array_append_val(program->trials, trial);
}

static struct callee *callee_of(struct program *program, const struct open_trial *trial)
{
	return (void *)((char *)table_values(&program->callees, trial) -
			offsetof(struct callee, past_weight));
}

bool program_settle(struct program *program, double cost_share, struct evidence *sum)
{
	double kept = MIN(MEMORY_NS / (MEMORY_NS + program->ns), MOST_KEPT);

	array_for_each(const struct open_trial, trial, program->trials) {
		struct callee *callee = callee_of(program, trial);

		if (program->ns == 0)
			break;
		sum->entries += trial->entries;
		sum->weight += callee->weight * trial->ns / (program->ns * (1 - cost_share));
		sum->records += callee->was_tried ? 0 : callee->records;
		callee->was_tried = true;
	}
	g_array_set_size(program->trials, 0);
	table_for_each(struct callee, callee, &program->callees) {
		callee->past_weight = callee->past_weight * kept + callee->weight;
		callee->weight = callee->records = callee->was_tried = 0;
	}
	program->past_ns = program->past_ns * kept + program->ns;
	program->ns = 0;
	return program->past_ns >= LEAST_SAMPLED_NS;
}
