#include "estimate/balance.h"

#include <math.h>

/*
 * The equations are solved by Gauss-Seidel iteration. Each sweep carries a correction across one
 * call, or once round a loop. More sweeps would pile up the noise in the branch probabilities.
 */
#define SWEEPS 40

/*
 * Where traces start, a point's own weight counts as this many samples beside the flow that
 * arrives. So the flow decides where it is well sampled, and a loop whose entry was hardly seen
 * keeps its own weight.
 */
#define OWN_SAMPLES 2.5

/* Without this limit, noise in a recursion's probabilities could grow without end. */
#define LARGEST_FACTOR 16

/*
 * These say how far a point's rate may be from the program's mean, and are fitted to the programs
 * of `make bench ONLY=counts`. Traces that stay in one loop run at that loop's rate, whatever it
 * is. Many traces that start at one instruction show a stall. Where traces end early, the weight is
 * too low by an unknown factor.
 */
#define ORDINARY_UNCERTAINTY 0.12
#define RARITY_UNCERTAINTY 0.25
#define ORDINARY_SAMPLE_SHARE 0.04
#define LOOP_UNCERTAINTY 0.2
#define ORDINARY_RECORDS_PER_SAMPLE 4
#define STALL_UNCERTAINTY 0.12
#define ORDINARY_START_SHARE 0.03
#define FEWEST_STARTS_AT_STALL 3
#define SYSTEM_CALL_UNCERTAINTY 0.2
#define CUT_UNCERTAINTY 1.5

/*
 * The result stays uncertain by these shares of the difference between the two directions, and of
 * the correction itself.
 */
#define DISAGREEMENT_UNCERTAINTY 0.15
#define CORRECTION_UNCERTAINTY 0.25

enum direction {
	FORWARD,
	BACKWARD,
	DIRECTIONS
};

/*
 * Like struct correction, but every member is multiplied by the factor, so that all of them can be
 * added up along the flow in the same way.
 */
struct level {
	float factor, uncertainty, rarity, anchored;
};

struct inflow {
	uint32_t from;
	float share;
};

/* A point's level is its `own` plus a share of each of some others'. */
struct equation {
	struct level own;
	uint32_t first_inflow, inflow_count;
};

struct system {
	struct equation *equations;
	struct inflow *inflows;
	struct level *levels;
};

struct balance {
	const struct paths *paths;
	struct system systems[DIRECTIONS];
};

/* The total weights of the steps into and out of one point, in the direction that is followed. */
struct traffic {
	double in, out;
	double from_callees, to_callees;
	double over_call; /* What went into the call that returns here. */
	bool follows_gap;
};

/* Followed backward, a return leads into the callee and a call out of it. */
static struct step oriented(const struct step *step, enum direction direction)
{
	struct step result = *step;

	if (direction == BACKWARD) {
		result.from = step->to;
		result.to = step->from;
		if (step->kind == STEP_CALL || step->kind == STEP_RETURN)
			result.kind = step->kind == STEP_CALL ? STEP_RETURN : STEP_CALL;
	}
	return result;
}

static struct traffic *measure_traffic(const struct paths *paths, enum direction direction)
{
	struct traffic *traffic = g_new0(struct traffic, paths->points->len);

	array_for_each(const struct step, listed, paths->steps) {
		const struct step step = oriented(listed, direction);

		traffic[step.from].out += step.weight;
		traffic[step.to].in += step.weight;
		if (step.kind == STEP_CALL)
			traffic[step.from].to_callees += step.weight;
		if (step.kind == STEP_RETURN)
			traffic[step.to].from_callees += step.weight;
		traffic[step.to].follows_gap |= step.kind == STEP_OVER_GAP;
	}
	array_for_each(const struct step, listed, paths->steps) {
		const struct step step = oriented(listed, direction);

		if (step.kind == STEP_OVER_CALL)
			traffic[step.to].over_call = traffic[step.from].to_callees;
	}
	return traffic;
}

/* The share of the traces at a point that start there, or that end there if followed backward. */
static double start_share(const struct point *point, const struct traffic *traffic)
{
	return traffic->follows_gap ? 0 : CLAMP(1 - traffic->in / point->weight, 0, 1);
}

static double own_uncertainty(const struct point *point, double started)
{
	double looping = point->records / point->samples / ORDINARY_RECORDS_PER_SAMPLE;
	double stalling = started * point->records >= FEWEST_STARTS_AT_STALL - 0.5
				  ? started / ORDINARY_START_SHARE
				  : 0;

	return ORDINARY_UNCERTAINTY + LOOP_UNCERTAINTY * log(MAX(looping, 1)) +
	       STALL_UNCERTAINTY * log(MAX(stalling, 1)) +
	       SYSTEM_CALL_UNCERTAINTY * point->cut_by_system_calls +
	       CUT_UNCERTAINTY * point->cut_otherwise;
}

double rarity_of(const struct paths *paths, uint32_t point)
{
	double samples = MAX(paths_point(paths, point)->samples, 1);

	return RARITY_UNCERTAINTY * log(MAX(ORDINARY_SAMPLE_SHARE * paths->samples / samples, 1));
}

/* The share of a point's level that comes from its own weight, and not from arriving flow. */
static double own_share(const struct point *point, const struct traffic *traffic)
{
	double turnover = start_share(point, traffic);

	if (traffic->over_call > 0)
		turnover += fabs(traffic->over_call - traffic->from_callees) /
			    MAX(traffic->over_call, traffic->from_callees);

	double influence = OWN_SAMPLES * turnover / point->samples;

	return influence / (1 + influence);
}

/*
 * The weight that would take a step if no trace had ended at its source. A return carries none,
 * because a callee's level mixes those of all its callers, and each caller must go on with its own.
 */
static double carried(const struct paths *paths, const struct traffic *traffic,
		      const struct step *step)
{
	double weight = paths_point(paths, step->from)->weight;
	const struct traffic *source = &traffic[step->from];

	if (step->kind == STEP_OVER_GAP)
		return weight;
	if (step->kind == STEP_RETURN || source->out <= 0)
		return 0;
	return weight * (step->kind == STEP_OVER_CALL ? source->to_callees : step->weight) /
	       source->out;
}

static bool carries_flow(const struct paths *paths, const struct traffic *traffic,
			 const struct step *step)
{
	return paths_point(paths, step->to)->weight > 0 && carried(paths, traffic, step) > 0;
}

static void add_inflows(struct system *system, const struct paths *paths,
			const struct traffic *traffic, enum direction direction)
{
	uint32_t total = 0;

	array_for_each(const struct step, listed, paths->steps) {
		const struct step step = oriented(listed, direction);

		system->equations[step.to].inflow_count += carries_flow(paths, traffic, &step);
	}
	for (uint32_t i = 0; i < paths->points->len; i++) {
		system->equations[i].first_inflow = total;
		total += system->equations[i].inflow_count;
		system->equations[i].inflow_count = 0;
	}
	system->inflows = g_new(struct inflow, total);
	array_for_each(const struct step, listed, paths->steps) {
		const struct step step = oriented(listed, direction);
		const struct point *point = paths_point(paths, step.to);
		struct equation *equation = &system->equations[step.to];

		if (carries_flow(paths, traffic, &step))
			system->inflows[equation->first_inflow + equation->inflow_count++] =
				(struct inflow){step.from,
						carried(paths, traffic, &step) / point->weight *
							(1 - own_share(point, &traffic[step.to]))};
	}
}

static struct system build_system(const struct paths *paths, enum direction direction,
				  const float *uncertainties, const struct traffic *traffic)
{
	struct system system = {.equations = g_new0(struct equation, paths->points->len),
				.levels = g_new(struct level, paths->points->len)};

	add_inflows(&system, paths, traffic, direction);
	for (uint32_t i = 0; i < paths->points->len; i++) {
		const struct point *point = paths_point(paths, i);
		double own = 1;

		if (system.equations[i].inflow_count) {
			/* Returns from a call that was never seen to be made stay as they are. */
			double unexplained = traffic[i].over_call > 0 ? 0 : traffic[i].from_callees;

			own = own_share(point, &traffic[i]);
			own += (1 - own) * MIN(unexplained / point->weight, 1);
		}
		system.levels[i] = (struct level){1, uncertainties[i], rarity_of(paths, i), 0};
		system.equations[i].own = (struct level){own, own * uncertainties[i],
							 own * system.levels[i].rarity, 0};
	}
	return system;
}

static void solve(struct system *system, uint32_t count, enum direction direction, float least,
		  float most)
{
	for (int sweep = 0; sweep < SWEEPS; sweep++) {
		for (uint32_t rank = 0; rank < count; rank++) {
			uint32_t index = direction == FORWARD ? rank : count - 1 - rank;
			const struct equation *equation = &system->equations[index];
			const struct inflow *inflow = &system->inflows[equation->first_inflow];
			struct level sum = equation->own;

			for (uint32_t i = 0; i < equation->inflow_count; i++, inflow++) {
				const struct level *source = &system->levels[inflow->from];

				sum.factor += inflow->share * source->factor;
				sum.uncertainty += inflow->share * source->uncertainty;
				sum.rarity += inflow->share * source->rarity;
				sum.anchored += inflow->share * source->anchored;
			}
			if (G_UNLIKELY(!(sum.factor >= least && sum.factor <= most))) {
				float factor = sum.factor > most ? most : least;

				sum = (struct level){factor, factor * logf(LARGEST_FACTOR), 0, 0};
			}
			system->levels[index] = sum;
		}
	}
}

struct balance *balance_new(const struct paths *paths)
{
	struct balance *balance = g_new0(struct balance, 1);
	uint32_t count = paths->points->len;
	g_autofree float *uncertainties = g_new0(float, count);

	balance->paths = paths;
	for (enum direction direction = FORWARD; direction < DIRECTIONS; direction++) {
		g_autofree struct traffic *traffic = measure_traffic(paths, direction);

		for (uint32_t i = 0; direction == FORWARD && i < count; i++) {
			const struct point *point = paths_point(paths, i);

			if (point->weight > 0)
				uncertainties[i] =
					own_uncertainty(point, start_share(point, &traffic[i]));
		}
		balance->systems[direction] =
			build_system(paths, direction, uncertainties, traffic);
		solve(&balance->systems[direction], count, direction, 1.0 / LARGEST_FACTOR,
		      LARGEST_FACTOR);
	}
	return balance;
}

void balance_free(struct balance *balance)
{
	for (enum direction direction = FORWARD; direction < DIRECTIONS; direction++) {
		g_free(balance->systems[direction].equations);
		g_free(balance->systems[direction].inflows);
		g_free(balance->systems[direction].levels);
	}
	g_free(balance);
}

void balance_anchor(struct balance *balance, GArray *anchors)
{
	uint32_t count = balance->paths->points->len;

	for (enum direction direction = FORWARD; anchors->len && direction < DIRECTIONS;
	     direction++) {
		struct system *system = &balance->systems[direction];
		double least = 1, most = 1;

		array_for_each(const struct anchor, anchor, anchors) {
			float factor = system->levels[anchor->point].factor * anchor->factor;

			system->equations[anchor->point] = (struct equation){
				.own = {factor, factor * anchor->uncertainty, 0, factor}};
			least = MIN(least, anchor->factor);
			most = MAX(most, anchor->factor);
		}
		for (uint32_t i = 0; i < count; i++) {
			struct level *level = &system->levels[i];

			*level = (struct level){1, level->uncertainty / level->factor,
						level->rarity / level->factor, 0};
		}
		solve(system, count, direction, least / LARGEST_FACTOR, most * LARGEST_FACTOR);
	}
}

struct correction balance_at(const struct balance *balance, uint32_t point)
{
	const struct level *forward = &balance->systems[FORWARD].levels[point];
	const struct level *backward = &balance->systems[BACKWARD].levels[point];
	double factor = sqrt((double)forward->factor * backward->factor);
	double uncertainty = (forward->uncertainty / forward->factor +
			      backward->uncertainty / backward->factor) /
			     2;
	double rarity =
		(forward->rarity / forward->factor + backward->rarity / backward->factor) / 2;
	double anchored =
		(forward->anchored / forward->factor + backward->anchored / backward->factor) / 2;
	double unsettled = hypot(DISAGREEMENT_UNCERTAINTY * log(forward->factor / backward->factor),
				 CORRECTION_UNCERTAINTY * log(factor));

	anchored = MIN(anchored, 1);
	/*
	 * An anchor removes half of this uncertainty. The rest is capped, since a correction larger
	 * than flow could make was measured and not guessed.
	 */
	unsettled = (1 - anchored) * unsettled +
		    anchored / 2 * MIN(unsettled, CORRECTION_UNCERTAINTY * log(LARGEST_FACTOR));
	return (struct correction){factor, hypot(uncertainty, unsettled), rarity, anchored};
}
